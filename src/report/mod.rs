//! Everything that podprep says: steps, warnings, errors, tables and the termination message.
//!
//! A failure is a `Problem`, with a stable name, a cause and a fix. Bytes from outside reach a
//! message only through `show`, so that no name can forge a line of the log.

mod format;
mod kind;
mod log;
mod mask;
mod output;
mod problem;
mod show;
mod strictness;
mod subscriber;
mod table;

pub use format::Format;
pub use kind::Kind;
pub use log::{LogSettings, Verbosity, detail, fail, print, start, step, warn};
pub use mask::Mask;
pub use output::{print_to_stderr, stop_waiting_for_readers};
pub(crate) use problem::problem;
pub use problem::{Problem, Result, is_in_pod};
pub use show::{Shown, append, attributes, errno_of, files, reason, show};
pub use strictness::{Strictness, refuse};
pub use table::Table;
