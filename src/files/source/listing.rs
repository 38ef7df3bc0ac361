//! The entries of a source directory, one at a time, so that a huge one takes no memory.

use super::failure;
use super::resolve::Sources;
use crate::fs::access::FileType;
use crate::fs::directory::{Entries, Listed};
use crate::fs::temporary::is_own_name;
use crate::report::Result;
use nix::sys::stat::fstat;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// For a volume: whatever is mounted inside it, and then its generation's entries. A source may be
/// another podprep's destination, whose own names are no keys.
pub struct Listing {
    directory: PathBuf,
    entries: Entries,
    generation: Option<PathBuf>,
    /// The names at the top of a volume that hide those of its generation.
    covered: BTreeSet<OsString>,
}

impl Listing {
    pub fn of(directory: PathBuf, sources: &mut Sources) -> Result<Listing> {
        let unreadable = |errno| failure::unreadable(&directory, errno);
        let generation = sources.generation(&directory).map_err(unreadable)?;
        if generation.is_none() {
            let stat = sources.directory(&directory).and_then(fstat);
            sources.note(
                &directory.as_path().into(),
                Some(&stat.map_err(unreadable)?),
            );
        }
        Ok(Listing {
            entries: entries_of(&directory, sources)?,
            directory,
            generation,
            covered: BTreeSet::new(),
        })
    }

    pub fn next_path(&mut self, sources: &mut Sources) -> Result<Option<PathBuf>> {
        loop {
            let Some(entry) = self.entries.next() else {
                let Some(generation) = self.generation.take() else {
                    return Ok(None);
                };
                self.entries = entries_of(&generation, sources)?;
                self.directory = generation;
                continue;
            };
            let entry = entry.map_err(|errno| failure::unreadable(&self.directory, errno))?;
            let path = self.directory.join(&entry.name);
            if is_own_name(&entry.name) || self.covered.contains(&entry.name) {
                continue;
            }
            if self.generation.is_some() {
                if is_kubelets(&entry, &path, sources) {
                    continue;
                }
                self.covered.insert(entry.name);
            }
            return Ok(Some(path));
        }
    }
}

fn entries_of(directory: &Path, sources: &mut Sources) -> Result<Entries> {
    let entries = sources.directory(directory).and_then(Entries::of);
    entries.map_err(|errno| failure::unreadable(directory, errno))
}

/// At the top of a volume the kubelet keeps only `..` names and links, and anything else is another
/// volume mounted there. It removes links during a rotation, and a mount point cannot be removed,
/// so an entry that has vanished since the listing was one of its links.
fn is_kubelets(entry: &Listed, path: &Path, sources: &mut Sources) -> bool {
    if entry.is_link || entry.name.as_encoded_bytes().starts_with(b"..") {
        return true;
    }
    match sources.stat(path) {
        Ok(stat) => FileType::of(&stat) == FileType::Link,
        Err(_) => true,
    }
}
