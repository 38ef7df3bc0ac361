//! Running podprep as a real process, and judging what came of it.

use super::{Sandbox, eventually};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use tempfile::NamedTempFile;

/// `TEST_PODPREP` puts another build to the test, such as the static one.
pub fn binary() -> PathBuf {
    std::env::var_os("TEST_PODPREP")
        .unwrap_or(env!("CARGO_BIN_EXE_podprep").into())
        .into()
}

pub struct Run<'a> {
    sandbox: &'a Sandbox,
    /// Programs that set the scene and then exec the rest, outermost first.
    wrappers: Vec<OsString>,
    podprep: Option<PathBuf>,
    arguments: Vec<OsString>,
    variables: Vec<(String, String)>,
    cwd: PathBuf,
}

impl<'a> Run<'a> {
    pub fn podprep(sandbox: &'a Sandbox) -> Run<'a> {
        Run {
            podprep: Some(binary()),
            ..Run::other(sandbox)
        }
    }

    pub fn other(sandbox: &'a Sandbox) -> Run<'a> {
        let variables = vec![(
            "PATH".into(),
            "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin".into(),
        )];
        Run {
            sandbox,
            wrappers: Vec::new(),
            podprep: None,
            arguments: Vec::new(),
            variables,
            cwd: "/".into(),
        }
    }

    pub fn words(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Run::arg)
    }

    pub fn arg(self, argument: &str) -> Self {
        let argument = self.sandbox.expand(argument);
        self.raw_arg(argument.as_ref())
    }

    pub fn raw_arg(mut self, argument: &OsStr) -> Self {
        self.arguments.push(argument.to_owned());
        self
    }

    /// Makes this script CMD.
    pub fn sh(self, script: &str) -> Self {
        self.words("sh -c").arg(script)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables
            .push((name.to_owned(), self.sandbox.expand(value)));
        self
    }

    pub fn cwd(mut self, name: &str) -> Self {
        self.cwd = self.sandbox.path(name);
        self
    }

    pub fn under(mut self, wrapper: &str) -> Self {
        self.wrappers.extend(
            wrapper
                .split_whitespace()
                .map(|word| self.sandbox.expand(word).into()),
        );
        self
    }

    /// Runs shell commands first, in the same process.
    pub fn after(mut self, script: &str) -> Self {
        let script = format!("{}\nexec \"$@\"", self.sandbox.expand(script));
        self.wrappers
            .extend(["sh", "-ec", &script, "sh"].map(OsString::from));
        self
    }

    /// `after`, in a mount namespace of its own. Needs root.
    pub fn with_mounts(self, script: &str) -> Self {
        self.under("unshare --mount").after(script)
    }

    /// Has bindfs show `@/server` at `@/share`, with these options. Needs root.
    pub fn with_share(self, options: &str) -> Self {
        // bindfs must end by itself. It hides a file that is unlinked while open, as the lock is,
        // under a name that it may remove only after podprep has ended.
        self.under("unshare --pid --kill-child --mount-proc")
            .after(&format!(
                "mkdir -p @/share
                 bindfs -f {options} @/server @/share &
                 until grep -q @/share /proc/mounts; do sleep 0.01; done
                 status=0; \"$@\" || status=$?
                 umount --lazy @/share; wait; exit $status"
            ))
    }

    /// Needs root.
    pub fn with_accounts(self, passwd: &str, group: &str) -> Self {
        self.sandbox
            .write("%/passwd", self.sandbox.expand(passwd))
            .write("%/group", group);
        self.with_mounts("mount --bind %/passwd /etc/passwd; mount --bind %/group /etc/group")
    }

    /// With no capability. The first group is the primary one. Needs root.
    pub fn by_user(self, uid: u32, groups: &[u32]) -> Self {
        let others: Vec<String> = groups[1..].iter().map(u32::to_string).collect();
        let others = if others.is_empty() {
            "--clear-groups".to_owned()
        } else {
            format!("--groups={}", others.join(","))
        };
        self.reachable_by_all().under(&format!(
            "setpriv --reuid={uid} --regid={} {others} --inh-caps=-all",
            groups[0]
        ))
    }

    /// As root with these capabilities alone: `chown,setuid`. Needs root.
    pub fn with_capabilities(self, names: &str) -> Self {
        let added: String = names
            .split(',')
            .filter(|name| !name.is_empty())
            .map(|name| format!(",+{name}"))
            .collect();
        self.reachable_by_all().under(&format!(
            "setpriv --clear-groups --inh-caps=-all --bounding-set=-all{added}"
        ))
    }

    /// The checkout may be closed to other uids.
    pub fn reachable_by_all(mut self) -> Self {
        if let Some(podprep) = &mut self.podprep {
            if !self.sandbox.exists("%/podprep") {
                self.sandbox.install(podprep, "%/podprep");
            }
            *podprep = self.sandbox.path("%/podprep");
        }
        self
    }

    pub fn command(&self) -> Command {
        let runner = self
            .podprep
            .as_ref()
            .and(std::env::var_os("TEST_PODPREP_RUNNER"));
        let podprep = self.podprep.clone().map(PathBuf::into_os_string);
        // Outermost, so that it still runs as the tests' own user.
        let outer_wrapper: Vec<OsString> = match std::env::var("TEST_PODPREP_WRAPPER") {
            Ok(words) if podprep.is_some() => words.split(' ').map(OsString::from).collect(),
            _ => Vec::new(),
        };
        let mut words = outer_wrapper
            .iter()
            .chain(&self.wrappers)
            .chain(&runner)
            .chain(&podprep)
            .chain(&self.arguments);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .env_clear()
            .envs(self.variables.iter().cloned())
            .current_dir(&self.cwd)
            .stdin(Stdio::null());
        command
    }

    /// Output goes to files, so that a process which outlives podprep holds nothing up.
    #[track_caller]
    pub fn spawn(&self) -> Running {
        let logs = [(); 2].map(|()| NamedTempFile::new_in(self.sandbox.path("%/")).unwrap());
        let [stdout, stderr] = logs
            .each_ref()
            .map(|log| File::options().append(true).open(log).unwrap());
        let mut command = self.command();
        let child = command
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Running { child, logs }
    }

    #[track_caller]
    pub fn output(&self) -> Outcome {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn succeeds(&self) -> Outcome {
        self.output().exits(0)
    }

    #[track_caller]
    pub fn fails(&self, code: i32, problem: &str) -> Outcome {
        self.output().fails(code, problem)
    }
}

/// Killed when dropped.
pub struct Running {
    child: Child,
    logs: [NamedTempFile; 2],
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The pid of its only child.
    pub fn child_pid(&self) -> u32 {
        let children =
            || fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid())).unwrap();
        eventually("there is one child", || {
            children().split_whitespace().count() == 1
        });
        children().trim().parse().unwrap()
    }

    pub fn status(&self) -> String {
        fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap()
    }

    /// `signal` is a name or a number.
    pub fn signal(&self, signal: &str) -> &Running {
        Running::signal_process(self.pid(), signal);
        self
    }

    pub fn signal_process(pid: u32, signal: &str) {
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill -{signal} {pid}"))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.logs[0]).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.logs[1]).unwrap()).into_owned()
    }

    /// Waits for the text on stdout or stderr.
    #[track_caller]
    pub fn until_it_says(&self, text: &str) -> &Running {
        eventually(&format!("it says '{text}'"), || {
            self.stdout().contains(text) || self.stderr().contains(text)
        });
        self
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        eventually("it ends", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        Outcome {
            code: status.code().unwrap_or_else(|| -status.signal().unwrap()),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("stdout:\n{}stderr:\n{}", self.stdout(), self.stderr());
        }
        // First in a way that reaches CMD too.
        if self.child.try_wait().unwrap().is_none() {
            self.signal("TERM");
            let _ = (0..200).find(|_| {
                std::thread::sleep(std::time::Duration::from_millis(5));
                self.child.try_wait().unwrap().is_some()
            });
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// Minus the signal's number, if one killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        assert_eq!(
            self.code, code,
            "stdout:\n{}stderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, problem: &str) -> Outcome {
        self.exits(code)
            .says(&format!("podprep: error[{problem}]: "))
            .says("\n  fix:   ")
    }

    #[track_caller]
    pub fn warns(self, problem: &str) -> Outcome {
        self.says(&format!("podprep: warning[{problem}]: "))
    }

    #[track_caller]
    pub fn without_warning(self) -> Outcome {
        self.never_says("warning")
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no '{text}' in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Outcome {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "'{text}' in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// The whole of stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Outcome {
        assert_eq!(self.stdout, text, "stderr:\n{}", self.stderr);
        self
    }
}
