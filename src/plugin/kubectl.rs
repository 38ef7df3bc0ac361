//! Running the user's own kubectl, so that their contexts, credentials and rights apply.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use super::error::Error;
use super::output::{printable, shell_word};

#[derive(Clone, Default)]
pub struct Kubectl {
    /// `--context=…` and `--kubeconfig=…`, as the user gave them.
    pub cluster_flags: Vec<OsString>,
    pub namespace: Option<String>,
}

impl Kubectl {
    pub fn get(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.run(&[&["get", "--output=json"], arguments].concat())
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        // A credential plugin may have to ask the user something.
        let output = self.command(arguments).stdin(Stdio::inherit()).output();
        result_of(arguments, output)
    }

    /// `resource` may name a subresource, as `pods/log` does.
    pub fn can_i(&self, verb: &str, resource: &str) -> Result<bool, Error> {
        let (kind, part) = resource.split_once('/').unwrap_or((resource, ""));
        let arguments = [
            "auth",
            "can-i",
            verb,
            kind,
            &format!("--subresource={part}"),
        ];
        let output = self.command(&arguments).stdin(Stdio::inherit()).output();
        // A no has the exit code of a failure.
        if output
            .as_ref()
            .is_ok_and(|output| output.stdout.starts_with(b"no"))
        {
            return Ok(false);
        }
        result_of(&arguments, output).map(|_| true)
    }

    /// With a manifest on its standard input, which kubectl reads whole before it prints.
    pub fn run_with(&self, arguments: &[&str], input: &str) -> Result<Vec<u8>, Error> {
        let run = || {
            let mut command = self.command(arguments);
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
            let mut child = command.stdin(Stdio::piped()).spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                // If kubectl has ended already, its own message says more.
                let _ = stdin.write_all(input.as_bytes());
            }
            child.wait_with_output()
        };
        result_of(arguments, run())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(arguments).args(&self.cluster_flags);
        if let Some(namespace) = &self.namespace {
            kubectl.arg(format!("--namespace={namespace}"));
        }
        kubectl
    }

    /// The flags that choose the cluster and a namespace, each after a space, for a shell.
    pub fn typed_flags(&self, namespace: Option<&str>) -> String {
        let mut typed = String::new();
        for flag in &self.cluster_flags {
            typed += &format!(" {}", shell_word(&flag.to_string_lossy()));
        }
        if let Some(namespace) = namespace {
            typed += &format!(" -n {}", shell_word(namespace));
        }
        typed
    }
}

fn result_of(arguments: &[&str], output: io::Result<Output>) -> Result<Vec<u8>, Error> {
    let output = output
        .map_err(|cause| Error::Kubectl(format!("cannot run kubectl: {cause}; put it on PATH")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let last_line = said.lines().rfind(|line| !line.trim().is_empty());
    Err(Error::Kubectl(format!(
        "kubectl {}: {}",
        arguments[0],
        printable(last_line.unwrap_or("it failed"))
    )))
}
