//! An open entry of a tree. It stays the same entry whatever happens to its name.

use super::rights::Rights;
use crate::fs::access::{FileType, TO_READ};
use crate::fs::directory::mount_id;
use crate::fs::handle::Handle;
use crate::fs::path::PATH_ONLY;
use crate::plan::Owner;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmod, fchmodat, fstat};
use nix::unistd::dup;
use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// Like a `Handle`, but without its path: a copy of that at each level would make the memory of a
/// deep walk grow with the square of its depth.
pub struct Node {
    descriptor: OwnedFd,
    /// As it was when it was opened.
    pub stat: FileStat,
}

impl Node {
    pub fn open_with(parent: BorrowedFd<'_>, name: &OsStr, flags: OFlag) -> nix::Result<Node> {
        let descriptor = openat(parent, name, flags, Mode::empty())?;
        let stat = fstat(&descriptor)?;
        Ok(Node { descriptor, stat })
    }

    pub fn from_handle(handle: &Handle) -> nix::Result<Node> {
        Ok(Node {
            descriptor: dup(handle)?,
            stat: handle.stat,
        })
    }

    /// Whatever has this name. It takes no permission on the entry, and a link is not followed.
    pub fn child(&self, name: &OsStr) -> nix::Result<Node> {
        Node::open_with(self.as_fd(), name, PATH_ONLY)
    }

    /// Like `child`, but open for reading.
    pub fn readable_child(&self, name: &OsStr) -> nix::Result<Node> {
        Node::open_with(self.as_fd(), name, TO_READ | OFlag::O_NOFOLLOW)
    }

    /// This directory again, open for listing. That takes the rights to enter it and to read it.
    pub fn enter(&self) -> nix::Result<Node> {
        Ok(Node {
            descriptor: openat(self, ".", TO_READ | OFlag::O_DIRECTORY, Mode::empty())?,
            stat: self.stat,
        })
    }

    pub fn file_type(&self) -> FileType {
        FileType::of(&self.stat)
    }

    pub fn uid(&self) -> u32 {
        self.stat.st_uid
    }

    /// Must not be called on a link.
    pub fn chmod(&self, mode: u32) -> nix::Result<()> {
        let mode = Mode::from_bits_truncate(mode);
        let follow = FchmodatFlags::FollowSymlink;
        let mut outcome = fchmod(self, mode);
        // An `O_PATH` descriptor is refused. "." stands in for a directory that can be entered,
        // and /proc for anything else.
        if outcome == Err(Errno::EBADF) {
            outcome = fchmodat(self, ".", mode, follow);
            if matches!(outcome, Err(Errno::EACCES | Errno::ENOTDIR)) {
                let path = format!("/proc/self/fd/{}", self.descriptor.as_raw_fd());
                outcome = match fchmodat(AT_FDCWD, path.as_str(), mode, follow) {
                    Err(Errno::ENOENT) => Err(Errno::EACCES),
                    other => other,
                };
            }
        }
        outcome
    }
}

impl AsFd for Node {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// The mount that a walk keeps to.
pub struct Mount {
    id: Option<u64>,
    device: u64,
}

impl Mount {
    pub fn of(node: &Node) -> Mount {
        Mount {
            id: mount_id(node.as_fd()),
            device: node.stat.st_dev,
        }
    }

    /// The device is only a fallback: it is the same for a bind mount, and differs within one
    /// mount of btrfs or overlayfs.
    pub fn holds(&self, node: &Node, rights: &Rights) -> bool {
        // On an old kernel the id comes from a file in /proc that only root may read.
        let id = rights.attempt(0, || mount_id(node.as_fd()).ok_or(Errno::EACCES));
        match (self.id, id) {
            (Some(own), Ok(other)) => own == other,
            _ => self.device == node.stat.st_dev,
        }
    }

    /// A test that costs no system call. A listing gives the inode that a mount covers, and `stat`
    /// the one that covers it, so where they agree nothing else is mounted on the name.
    pub fn surely_holds(&self, stat: &FileStat, listed_inode: u64) -> bool {
        stat.st_dev == self.device && stat.st_ino == listed_inode
    }
}

pub fn mode_of(stat: &FileStat) -> u32 {
    stat.st_mode & 0o7777
}

pub fn belongs_to(stat: &FileStat, owner: Owner) -> bool {
    stat.st_uid == owner.uid && owner.gid.is_none_or(|gid| gid == stat.st_gid)
}

/// Whether the error means that the entry was deleted or renamed since it was listed.
pub fn is_gone(errno: Errno) -> bool {
    matches!(errno, Errno::ENOENT | Errno::ESTALE)
}
