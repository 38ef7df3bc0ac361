//! What is shown, and how.

use super::format::Format;
use super::kind::Kind;
use super::mask::Mask;
use crate::posix::PathBuf;

#[derive(Clone, Default)]
pub struct LogSettings {
    pub verbosity: Verbosity,
    pub format: Format,
    /// Warnings that are not shown.
    pub allowed: Vec<Kind>,
    pub masks: Vec<Mask>,
    pub termination_log: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Verbosity {
    Quiet,
    #[default]
    Steps,
    Verbose,
}
