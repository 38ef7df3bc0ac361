//! Calls on a directory that nix lacks on musl, or makes through musl's slow allocator.

use super::access::read_up_to;
use crate::bytes;
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use rustix::fs::{
    AtFlags, FileType, RawDir, RenameFlags, StatxAttributes, StatxFlags, renameat_with, statx,
};
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

/// A directory's entries but `.` and `..`, read as they are asked for.
pub struct Entries {
    /// None once there is no more to read.
    directory: Option<Arc<OwnedFd>>,
    batch: Vec<Listed>,
}

pub struct Listed {
    pub name: OsString,
    /// False also where the file system does not tell.
    pub is_link: bool,
    /// For a mount point, the one that the mount covers.
    pub inode: u64,
}

impl From<Arc<OwnedFd>> for Entries {
    fn from(directory: Arc<OwnedFd>) -> Entries {
        Entries {
            directory: Some(directory),
            batch: Vec::new(),
        }
    }
}

impl Entries {
    pub fn at(start: BorrowedFd<'_>, path: &Path) -> nix::Result<Entries> {
        let directory = openat(
            start,
            path,
            OFlag::O_DIRECTORY | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        Ok(Entries::from(Arc::new(directory)))
    }

    pub fn of(directory: BorrowedFd<'_>) -> nix::Result<Entries> {
        Entries::at(directory, Path::new("."))
    }

    /// Ends at an error.
    pub fn names(self) -> impl Iterator<Item = OsString> {
        self.map_while(|entry| Some(entry.ok()?.name))
    }

    /// Gives away half of the batch, and all that has yet to be read.
    pub fn split(&mut self) -> Option<Entries> {
        (!self.batch.is_empty()).then(|| Entries {
            directory: self.directory.take(),
            batch: self.batch.split_off(self.batch.len() / 2),
        })
    }

    /// Reads until a system call has given more than the dots. An empty batch means the end.
    fn read_batch(&mut self) -> nix::Result<()> {
        let Some(directory) = self.directory.take() else {
            return Ok(());
        };
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut raw = RawDir::new(&directory, &mut buffer);
        while self.batch.is_empty() || !raw.is_buffer_empty() {
            let entry = match raw.next().map(|entry| entry.map_err(as_nix)) {
                // The two errors mean that the directory has been removed.
                None | Some(Err(Errno::ENOENT | Errno::ESTALE)) => return Ok(()),
                Some(entry) => entry?,
            };
            let name = entry.file_name().to_bytes();
            if !matches!(name, b"." | b"..") {
                let name = bytes::as_path(name).as_os_str().to_owned();
                self.batch.push(Listed {
                    name,
                    is_link: entry.file_type() == FileType::Symlink,
                    inode: entry.ino(),
                });
            }
        }
        self.directory = Some(directory);
        Ok(())
    }
}

impl Iterator for Entries {
    type Item = nix::Result<Listed>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.batch.is_empty()
            && let Err(errno) = self.read_batch()
        {
            return Some(Err(errno));
        }
        self.batch.pop().map(Ok)
    }
}

/// What decides whether a rename is allowed, beyond owners and modes.
#[derive(Default)]
pub struct Placement {
    /// None before Linux 5.8, where `is_mount_point` is unknown too.
    pub mount: Option<u64>,
    pub is_mount_point: bool,
    pub is_immutable: bool,
}

/// The placement of `name` in `directory`, or of `directory` itself if the name is empty.
/// If it cannot be had, nothing is claimed.
pub fn placement(directory: BorrowedFd<'_>, name: &OsStr) -> Placement {
    let flags = AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW;
    let Ok(stat) = statx(directory, name, flags, StatxFlags::MNT_ID) else {
        return Placement::default();
    };
    let has_mount = stat.stx_mask & StatxFlags::MNT_ID.bits() != 0;
    Placement {
        mount: has_mount.then_some(stat.stx_mnt_id),
        is_mount_point: stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
        is_immutable: stat
            .stx_attributes
            .intersects(StatxAttributes::IMMUTABLE | StatxAttributes::APPEND),
    }
}

/// Which mount a descriptor is on. Before Linux 5.8 that takes /proc, and root.
pub fn mount_id(file: BorrowedFd<'_>) -> Option<u64> {
    if let Some(mount) = placement(file, OsStr::new("")).mount {
        return Some(mount);
    }
    let path = format!("/proc/self/fdinfo/{}", file.as_raw_fd());
    let info = read_up_to(Path::new(&path), 4096).ok()?;
    let id = bytes::split(&info, b'\n').find_map(|line| line.strip_prefix(b"mnt_id:"))?;
    bytes::number(id.trim_ascii(), 10).map(u64::from)
}

/// Renames within one directory, or fails with EEXIST.
pub fn rename_without_replacing(
    directory: BorrowedFd<'_>,
    from: &OsStr,
    to: &OsStr,
) -> nix::Result<()> {
    match renameat_with(directory, from, directory, to, RenameFlags::NOREPLACE).map_err(as_nix) {
        // NFS lacks the flag, and a seccomp profile may lack the call. A plain rename of a
        // directory replaces an empty directory at most.
        Err(Errno::EINVAL | Errno::ENOSYS | Errno::EPERM) => {
            renameat(directory, from, directory, to)
        }
        other => other,
    }
}

pub fn as_nix(errno: rustix::io::Errno) -> Errno {
    Errno::from_raw(errno.raw_os_error())
}
