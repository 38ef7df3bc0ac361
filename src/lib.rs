//! The code behind `podprep` and `kubectl-podprep`. The programs are the product; this library is
//! not an API.
//!
//! Start reading at `commands::main`.
// Elsewhere only kubectl-podprep is built, and it uses a part of what the two share.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod bytes;
mod cli;
mod crash;
mod mesh;
mod plan;
#[cfg(feature = "plugin")]
mod plugin;
mod posix;
mod report;

#[cfg(target_os = "linux")]
mod commands;
#[cfg(target_os = "linux")]
mod exec;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod fs;
#[cfg(target_os = "linux")]
mod identity;
#[cfg(target_os = "linux")]
mod interrupt;
#[cfg(target_os = "linux")]
mod poll;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod properties;
#[cfg(target_os = "linux")]
mod supervise;
#[cfg(target_os = "linux")]
mod sys;
#[cfg(target_os = "linux")]
mod trace;
#[cfg(target_os = "linux")]
mod volumes;
#[cfg(target_os = "linux")]
mod wait;

#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use commands::main as podprep;
#[doc(hidden)]
pub use crash::exit_on_panic;
#[cfg(feature = "plugin")]
#[doc(hidden)]
pub use plugin::kubectl_podprep;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use sys::entry::start;
