//! Random mixes of `--own`, `--seed`, `--mkdir` and `--copy` on one tree, over seeded histories
//! with the app's edits, root's intrusions and kills, under each set of privileges.
//!
//! At every moment no edit of the app's is lost and no secret is widened. After exit 0, a real
//! process with the owner's ids can read and write what the options promised.

use crate::harness::{APP, Tracer, random, repeats};
use crate::support::{Run, Sandbox, Volume};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::fs;

const IMAGE: [&str; 4] = ["conf", "lib/a", "lib/deep/b", "fixed/c"];
const STEPS: usize = 40;

/// Each option, and what the app can do once it has succeeded.
const OPTIONS: [(&str, &str); 8] = [
    (
        "--own=@/vol",
        "touch new; test ! -e intruder -o -w intruder/file",
    ),
    ("--own=@/vol:mode=0644,dir-mode=0755", "touch new"),
    (
        "--seed=@/image:@/vol",
        "touch new; cat conf lib/a lib/deep/b fixed/c",
    ),
    (
        "--seed=@/image:@/vol/app",
        "touch app/new; cat app/fixed/c; test -w app/lib/a",
    ),
    ("--mkdir=@/vol/run", "touch run/new"),
    ("--mkdir=@/vol/cache:mode=0750", "touch cache/new"),
    ("--copy=@/secret:@/vol/keys", "cmp keys/key @/secret/key"),
    ("--copy=@/secret:@/vol:atomic", "cmp key @/secret/key"),
];

#[test]
#[ignore = "needs root and strace: tests/all"]
fn as_root_with_each_set_of_capabilities() {
    for capabilities in [
        "chown",
        "chown,setuid,setgid",
        "chown,dac_read_search,fowner",
        "chown,dac_override,fowner,setuid,setgid",
    ] {
        play(Some(capabilities));
    }
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn as_the_app_under_fs_group() {
    play(None);
}

fn play(capabilities: Option<&str>) {
    let mut seeds = random();
    for _ in 0..repeats(2) {
        let sandbox = Sandbox::new();
        let random = Rng::with_seed(seeds.u64(..) ^ capabilities.map_or(0, str::len) as u64);
        let mut world = World::new(&sandbox, capabilities, random);
        let successes = (0..STEPS).filter(|_| world.step()).count();
        assert!(successes > STEPS / 4, "only {successes} runs succeeded");
    }
}

struct World<'a> {
    sandbox: &'a Sandbox,
    capabilities: Option<&'a str>,
    random: Rng,
    secret: Volume<'a>,
    edits: BTreeMap<String, String>,
    history: Vec<String>,
}

impl<'a> World<'a> {
    fn new(sandbox: &'a Sandbox, capabilities: Option<&'a str>, random: Rng) -> World<'a> {
        for name in IMAGE {
            sandbox.write(&format!("image/{name}"), "default");
        }
        sandbox.chmod("image/fixed", 0o555).mkdir("vol", 0o755);
        if capabilities.is_none() {
            sandbox.chown("vol", 0, 2000).chmod("vol", 0o2775);
        }
        World {
            sandbox,
            capabilities,
            random,
            secret: Volume::new(sandbox, "secret", &[("key", "secret")]),
            edits: BTreeMap::new(),
            history: Vec::new(),
        }
    }

    /// Returns whether podprep succeeded.
    fn step(&mut self) -> bool {
        self.meddle();
        let count = self.random.usize(1..4);
        let mut chosen = self.random.choose_multiple(OPTIONS, count);
        chosen.dedup_by_key(|(option, _)| option.starts_with("--own").then_some(0).ok_or(*option));
        let options: Vec<&str> = chosen.iter().map(|(option, _)| *option).collect();
        self.history.push(options.join(" "));
        if self.random.u8(..3) == 0 {
            let calls = [
                "fchownat",
                "mkdirat",
                "renameat2",
                "renameat",
                "utimensat",
                "unlinkat",
            ];
            let (call, nth) = (self.random.choice(calls).unwrap(), self.random.usize(1..6));
            self.history.push(format!("killed at {call} {nth}"));
            Tracer(self.sandbox).kill_any_thread_at(self.podprep(&options), call, nth);
            self.judge();
        }
        let outcome = self.podprep(&options).output();
        self.judge();
        if outcome.code != 0 {
            // A missing capability is the only refusal that these options may meet.
            let is_explained =
                self.capabilities == Some("chown") && outcome.stderr.contains("capabilities.add");
            self.require(is_explained, &outcome.stderr);
            return false;
        }
        for (option, promise) in chosen {
            // The app cannot repair what root has put in its way.
            let is_excused =
                self.capabilities.is_none() && outcome.stderr.contains("entries-unwritable");
            let kept = self.as_app(promise);
            self.require(
                kept || is_excused,
                &format!("after {option}: {promise}\n{}", outcome.stderr),
            );
        }
        true
    }

    fn podprep(&self, options: &[&str]) -> Run<'a> {
        let run = self.sandbox.podprep("prepare").words(&options.join(" "));
        match self.capabilities {
            Some(names) => run.arg(&format!("--owner={APP}")).with_capabilities(names),
            None => run.by_user(APP, &[APP, 2000]),
        }
    }

    fn as_app(&self, script: &str) -> bool {
        let run = self.sandbox.program("sh -ec").arg(script).cwd("vol");
        run.by_user(APP, &[APP, 2000]).output().code == 0
    }

    fn meddle(&mut self) {
        let version = self.history.len().to_string();
        let name = ["", "app/"][self.random.usize(..2)].to_owned() + IMAGE[self.random.usize(..3)];
        match self.random.u8(..6) {
            0 | 1 if self.as_app(&format!("test -e {name}; printf {version} > {name}")) => {
                self.history.push(format!("the app edits {name}"));
                self.edits.insert(name, version);
            }
            2 if self.as_app(&format!("rm {name}")) => {
                self.history.push(format!("the app removes {name}"));
                self.edits.remove(&name);
            }
            3 => self.secret.rotate(&[("key", &format!("secret {version}"))]),
            4 => {
                self.history.push("root restores a file".into());
                let _ = fs::remove_dir_all(self.sandbox.path("vol/intruder"));
                self.sandbox.write("vol/intruder/file", "");
            }
            _ => {}
        }
    }

    fn judge(&self) {
        for (name, content) in &self.edits {
            self.require(
                self.sandbox.holds(&format!("vol/{name}"), content),
                &format!("{name} is lost"),
            );
        }
        let find = "find @/vol -type f ! -perm 400 -exec grep -lE ^secret {} +";
        let widened = self.sandbox.program(find).output().stdout;
        self.require(widened.is_empty(), &format!("widened: {widened}"));
    }

    #[track_caller]
    fn require(&self, holds: bool, finding: &str) {
        assert!(
            holds,
            "{:?}: {finding}\nafter: {}",
            self.capabilities,
            self.history.join(", ")
        );
    }
}
