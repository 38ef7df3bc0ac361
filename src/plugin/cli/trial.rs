//! `kubectl podprep try`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::arguments::{Cluster, EXIT_FINDINGS};
use crate::plugin::error::Error;
use crate::plugin::output::{self, printable};
use crate::plugin::trial::{MAX_ROUNDS, Trial, Workload, check_permissions};
use crate::plugin::why::{self, Evidence, Target};
use crate::plugin::{inject, input};

/// Run a copy of a pod, find what it needs, and print the patch with which it ran
#[derive(Args)]
#[command(
    after_help = "The copy has the pod's real Secrets and network, but empty volumes. The \
                        exit code is 0 if it ran, 1 if it did not, and 2 if it could not be tried."
)]
pub struct Try {
    /// The pod or workload to try
    #[arg(value_name = "POD|KIND/NAME", required_unless_present = "filename")]
    target: Option<Target>,
    /// Try the first workload of this manifest, which need not be applied
    #[arg(short, long, value_name = "FILE", conflicts_with = "target")]
    #[arg(value_hint = ValueHint::AnyPath)]
    filename: Option<PathBuf>,
    /// Take podprep from this image
    #[arg(long, value_parser = inject::parse_image)]
    image: String,
    /// Also make the pod pass Pod Security restricted, with a read-only root
    #[arg(long)]
    restricted: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Give the copy this long to get ready, in each round
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    timeout: u16,
    #[command(flatten)]
    cluster: Cluster,
    /// The image's entrypoint, if the pod has no command and the registry cannot be read
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Try {
    pub fn run(self) -> Result<ExitCode, Error> {
        let mut kubectl = self.cluster.kubectl();
        let mut evidence = Evidence::default();
        match &self.target {
            Some(target) => evidence = why::gather_workload(&kubectl, target)?,
            None => evidence.documents = input::load(self.filename.as_slice())?,
        }
        let workload = Workload::first_in(&evidence)?;
        kubectl.namespace = kubectl.namespace.or(workload.namespace.clone());
        let name = format!("{}/{}", workload.kind.to_lowercase(), workload.name);
        self.ask(&name)?;
        check_permissions(&kubectl)?;

        let trial = Trial {
            kubectl: &kubectl,
            workload: &workload,
            image: &self.image,
            is_restricted: self.restricted,
            command: &self.command,
            timeout: Duration::from_secs(self.timeout.into()),
        };
        let Some(patch) = trial.run()? else {
            return Ok(ExitCode::from(EXIT_FINDINGS));
        };
        if patch.as_object().is_some_and(|fields| fields.is_empty()) {
            output::note(format!("{name} needs no change"));
            output::print("{}\n")?;
            return Ok(ExitCode::SUCCESS);
        }
        if !patch["metadata"]["annotations"].is_null() {
            output::note("its podprep/ annotations need the admission policy, or inject");
        }
        let how = match workload.kind.as_str() {
            "Pod" | "Job" => {
                "cannot be changed, so patch its manifest: kubectl patch --local -f MANIFEST"
            }
            _ => &format!("takes it by: kubectl patch {}", output::shell_word(&name)),
        };
        output::note(format!("{name} {how} --patch-file FILE"));
        output::print(&format!("{:#}\n", workload.nest(&patch)))?;
        Ok(ExitCode::SUCCESS)
    }

    fn ask(&self, name: &str) -> Result<(), Error> {
        let warning = format!(
            "a copy of {name} will run with its real Secrets and network, and with empty data; the \
             app may do its real work up to {MAX_ROUNDS} times"
        );
        if self.yes {
            output::note(warning);
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Error::CannotTry(format!(
                "{warning}; add --yes to allow that"
            )));
        }
        let _ = write!(
            io::stderr(),
            "kubectl-podprep: {}. Go on? [y/N] ",
            printable(&warning)
        );
        let answer = io::stdin()
            .lines()
            .next()
            .and_then(Result::ok)
            .unwrap_or_default();
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::CannotTry("nothing was started".into())),
        }
    }
}
