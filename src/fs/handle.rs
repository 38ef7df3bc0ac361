//! An open entry, which stays the same one whatever happens to its name.

use super::access::{FileType, TO_READ};
use super::directory::Entries;
use super::path::{PATH_ONLY, file_id};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmodat, fstat};
use nix::unistd::{Gid, Uid, fchownat};
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

pub const SETGID: u32 = 0o2000;
pub const STICKY: u32 = 0o1000;

/// An `O_PATH` descriptor, which takes no permission on what it names. Clones share it.
#[derive(Clone)]
pub struct Handle {
    descriptor: Arc<OwnedFd>,
    /// As it was when it was opened.
    pub stat: FileStat,
    /// For messages only.
    pub path: PathBuf,
}

impl Handle {
    pub fn root() -> nix::Result<Handle> {
        Handle::open_at(AT_FDCWD, OsStr::new("/"), "/".into())
    }

    /// Whatever has this name; a link is not followed.
    pub fn child(&self, name: &OsStr) -> nix::Result<Handle> {
        Handle::open_at(self.as_fd(), name, self.path.join(name))
    }

    fn open_at(parent: BorrowedFd<'_>, name: &OsStr, path: PathBuf) -> nix::Result<Handle> {
        let descriptor = openat(parent, name, PATH_ONLY, Mode::empty())?;
        Ok(Handle {
            stat: fstat(&descriptor)?,
            descriptor: Arc::new(descriptor),
            path,
        })
    }

    /// This directory again, open for listing. That takes the rights to enter it and to read it.
    pub fn readable(&self) -> nix::Result<Handle> {
        let descriptor = openat(self, ".", TO_READ | OFlag::O_DIRECTORY, Mode::empty())?;
        Ok(Handle {
            descriptor: Arc::new(descriptor),
            stat: self.stat,
            path: self.path.clone(),
        })
    }

    /// Of a handle that `readable` has just given.
    pub fn entries(&self) -> Entries {
        Entries::from(Arc::clone(&self.descriptor))
    }

    /// Opens a file of this directory for reading, or gives ENOENT if another has its name by now.
    pub fn open_file(&self, file: &Handle) -> nix::Result<File> {
        let flags = TO_READ | OFlag::O_NOFOLLOW;
        let opened = openat(self, file.name(), flags, Mode::empty())?;
        if file_id(&fstat(&opened)?) != file_id(&file.stat) {
            return Err(Errno::ENOENT);
        }
        Ok(opened.into())
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub fn file_type(&self) -> FileType {
        FileType::of(&self.stat)
    }

    pub fn is_directory(&self) -> bool {
        self.file_type() == FileType::Directory
    }

    pub fn uid(&self) -> u32 {
        self.stat.st_uid
    }

    /// Without the file type.
    pub fn mode(&self) -> u32 {
        self.stat.st_mode & 0o7777
    }

    /// The group that this directory gives to what is made in it.
    pub fn inherited_group(&self) -> Option<u32> {
        (self.stat.st_mode & SETGID != 0).then_some(self.stat.st_gid)
    }

    /// Changes the mode of this directory.
    pub fn chmod(&self, mode: u32) -> nix::Result<()> {
        let mode = Mode::from_bits_truncate(mode);
        let change = |path: &str| fchmodat(self, path, mode, FchmodatFlags::FollowSymlink);
        // `fchmod` refuses an `O_PATH` descriptor, and "." needs the right to enter.
        match change(".") {
            Err(Errno::EACCES) => change(&format!("/proc/self/fd/{}", self.descriptor.as_raw_fd())),
            other => other,
        }
    }
}

impl AsFd for Handle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Unlike `fchown`, it also takes an `O_PATH` descriptor. None leaves that id as it is.
pub fn chown(file: impl AsFd, uid: Option<u32>, gid: Option<u32>) -> nix::Result<()> {
    let (uid, gid) = (uid.map(Uid::from_raw), gid.map(Gid::from_raw));
    fchownat(file.as_fd(), "", uid, gid, AtFlags::AT_EMPTY_PATH)
}
