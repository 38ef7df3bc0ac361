//! `kubectl-podprep`: reads manifests, finds start-up faults in their pods, and stages their secrets.

use std::process::ExitCode;

/// The program's `main`.
pub fn kubectl_podprep() -> ExitCode {
    clap::Command::new("kubectl-podprep").version(env!("CARGO_PKG_VERSION")).arg_required_else_help(true).get_matches();
    ExitCode::SUCCESS
}
