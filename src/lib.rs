//! The code behind `podprep` and `kubectl-podprep`. The programs are the product; this library is not an API.
//!
//! Start reading at `commands::main`.

mod access;
mod bytes;
mod cli;
mod commands;
mod directory;
mod exec;
mod files;
mod identity;
mod interrupt;
#[cfg(feature = "plugin")]
mod manifest;
mod mesh;
mod plan;
mod poll;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod report;
mod supervise;
mod sys;
mod wait;

#[cfg(feature = "plugin")]
#[doc(hidden)]
pub use manifest::kubectl_podprep;
#[doc(hidden)]
pub use sys::entry::start;
