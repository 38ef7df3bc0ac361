//! The names in a tree that another option is in charge of.
//!
//! Two options that disagreed about an entry would undo each other's work at every start, and
//! `check` could never pass. Worse, a `mode=` meant for data would widen a staged secret.

use crate::bytes;
use crate::fs::{DirPolicy, temporary};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// By located, absolute path.
#[derive(Default)]
pub struct Claims {
    /// What is left alone with all below it, and how the directories on the way to it are made.
    pub entries: Vec<(PathBuf, DirPolicy)>,
    /// Directories whose own mode and owner are set elsewhere.
    pub directories: Vec<PathBuf>,
    /// Directories that are made by this policy if they are missing, and otherwise not changed.
    pub homes: Vec<(PathBuf, DirPolicy)>,
}

#[derive(Clone, Copy)]
pub enum Claim {
    Entry,
    Directory,
    /// It is on the way to a claimed entry, and would be made by this policy if it were missing.
    Ancestor {
        policy: DirPolicy,
        is_parent: bool,
    },
}

/// The claims below one root, by relative path and sorted.
pub struct ClaimsBelow(Vec<(Vec<u8>, Claim)>);

impl Claims {
    pub fn below(&self, root: &Path) -> ClaimsBelow {
        let mut below = ClaimsBelow(Vec::new());
        // A later claim on a name replaces an earlier one, so the weakest come first.
        for (home, policy) in &self.homes {
            for path in home.ancestors() {
                let (policy, is_parent) = (*policy, false);
                below.insert(path, root, Claim::Ancestor { policy, is_parent });
            }
        }
        for is_parent in [false, true] {
            for (path, policy) in &self.entries {
                let ancestors = path.ancestors().skip(1);
                for ancestor in ancestors.take(if is_parent { 1 } else { usize::MAX }) {
                    let policy = *policy;
                    below.insert(ancestor, root, Claim::Ancestor { policy, is_parent });
                }
            }
        }
        for path in &self.directories {
            below.insert(path, root, Claim::Directory);
        }
        for (path, _) in &self.entries {
            below.insert(path, root, Claim::Entry);
        }
        below
    }
}

impl ClaimsBelow {
    pub fn on(&self, relative: &[u8]) -> Option<Claim> {
        if self.0.is_empty() {
            return None;
        }
        if let Ok(index) = self.search(relative) {
            return Some(self.0[index].1);
        }
        // Beside its files, staging keeps names of its own.
        let (parent, name) = bytes::cut_last(relative, b'/');
        let is_stagings =
            name.starts_with(b"..") || temporary::is_temporary(OsStr::from_bytes(name));
        if is_stagings && self.search(parent.unwrap_or_default()).is_ok() {
            return Some(Claim::Entry);
        }
        None
    }

    fn insert(&mut self, path: &Path, root: &Path, claim: Claim) {
        let Some(relative) = bytes::below(path, root) else {
            return;
        };
        let relative = relative.strip_prefix(b"/").unwrap_or(relative);
        match self.search(relative) {
            Ok(index) => self.0[index].1 = claim,
            Err(index) => self.0.insert(index, (relative.to_vec(), claim)),
        }
    }

    fn search(&self, relative: &[u8]) -> Result<usize, usize> {
        self.0
            .binary_search_by(|(path, _)| path.as_slice().cmp(relative))
    }
}
