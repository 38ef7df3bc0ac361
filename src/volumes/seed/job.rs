//! One `--seed`, once its paths and its owner are known.

use crate::fs::DirPolicy;
use crate::plan::FileOptions;
use std::path::{Path, PathBuf};

pub struct SeedJob<'a> {
    pub source: &'a Path,
    pub destination: PathBuf,
    /// The destination is a directory, even if it does not exist yet.
    pub ends_in_slash: bool,
    pub options: &'a FileOptions,
    /// Its `dir_mode` is only for making the directories above the destination.
    pub policy: DirPolicy,
    /// The file system refuses `chown`, so everything is made as the owner from the start.
    pub creates_as_owner: bool,
}
