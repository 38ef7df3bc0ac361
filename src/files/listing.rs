//! Reading directories one name at a time, so that a huge one takes no memory.

use super::source::Sources;
use super::{FileType, failure};
use crate::bytes;
use crate::report::Result;
use nix::dir::{Dir, OwningIter};
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use std::ffi::OsStr;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

/// The entries of a source directory. For a volume: whatever is mounted inside it, and then its generation's.
pub struct Listing {
    directory: PathBuf,
    names: OwningIter,
    generation: Option<PathBuf>,
}

impl Listing {
    pub fn of(directory: PathBuf, sources: &mut Sources) -> Result<Listing> {
        let mut listing = Listing::plain(directory, sources)?;
        let directory = &listing.directory;
        listing.generation = sources.generation(directory).map_err(|errno| failure::unreadable(directory, errno))?;
        if listing.generation.is_none() {
            sources.note_interest(directory, None);
        }
        Ok(listing)
    }

    fn plain(directory: PathBuf, sources: &mut Sources) -> Result<Listing> {
        let names = sources.directory(&directory).and_then(open_names);
        Ok(Listing {
            names: names.map_err(|errno| failure::unreadable(&directory, errno))?,
            directory,
            generation: None,
        })
    }

    pub fn next_path(&mut self, sources: &mut Sources) -> Result<Option<PathBuf>> {
        loop {
            let Some(entry) = self.names.next() else {
                let Some(generation) = self.generation.take() else { return Ok(None) };
                *self = Listing::plain(generation, sources)?;
                continue;
            };
            let entry = entry.map_err(|errno| failure::unreadable(&self.directory, errno))?;
            let name = entry.file_name().to_bytes();
            let path = self.directory.join(bytes::as_path(name));
            let is_kubelets = self.generation.is_some() && (name.starts_with(b"..") || is_link_or_gone(&path, sources));
            if !is_kubelets && !matches!(name, b"." | b"..") {
                return Ok(Some(path));
            }
        }
    }
}

fn is_link_or_gone(path: &Path, sources: &mut Sources) -> bool {
    sources.stat(path).map_or(true, |stat| FileType::of(&stat) == FileType::Link)
}

/// Calls `visit` with each name in a directory, until it answers false.
pub fn each_name(directory: BorrowedFd<'_>, visit: &mut dyn FnMut(&OsStr) -> bool) -> nix::Result<()> {
    for entry in open_names(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if !matches!(name, b"." | b"..") && !visit(bytes::as_path(name).as_os_str()) {
            break;
        }
    }
    Ok(())
}

fn open_names(directory: BorrowedFd<'_>) -> nix::Result<OwningIter> {
    Dir::openat(directory, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty()).map(Dir::into_iter)
}
