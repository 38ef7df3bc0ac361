//! Everything that podprep says: steps, warnings, errors, tables and the termination message.
//!
//! A failure is a `Problem`, with a stable name, a cause and a fix. Bytes from outside reach a
//! message only through `show`, so that no name can forge a line of the log.

mod format;
mod kind;
mod mask;
mod problem;
mod settings;
mod show;
mod strictness;

// The plugin only makes problems, and prints them in its own way.
#[cfg(target_os = "linux")]
mod log;
#[cfg(target_os = "linux")]
mod output;
#[cfg(target_os = "linux")]
mod system;
#[cfg(target_os = "linux")]
mod table;

pub use format::Format;
pub use kind::Kind;
pub use mask::Mask;
pub(crate) use problem::problem;
pub use problem::{Problem, Result, is_in_pod};
pub use settings::{LogSettings, Verbosity};
pub use show::{Shown, append, files, show};
pub use strictness::Strictness;
#[cfg(target_os = "linux")]
pub use {
    log::{detail, fail, print, refuse, start, step, warn, warn_with},
    output::{print_to_stderr, stop_waiting_for_readers},
    system::{attributes, errno_of, reason},
    table::Table,
};
