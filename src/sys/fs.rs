//! `statx` and `renameat2`, which nix does not offer on musl.

use nix::NixPath;
use nix::errno::Errno;
use nix::libc;
use std::ffi::OsStr;
use std::os::fd::{AsRawFd, BorrowedFd};

/// What decides whether a rename is allowed, beyond owners and modes.
#[derive(Default)]
pub struct Placement {
    /// Zero before Linux 5.8.
    pub mount: u64,
    pub is_mount_point: bool,
    pub is_immutable: bool,
}

/// The placement of `name` in `directory`, or of `directory` itself if the name is empty.
pub fn placement(directory: BorrowedFd<'_>, name: &OsStr) -> Placement {
    // `struct statx` as 64-bit words; its layout is the same on every architecture.
    const ATTRIBUTES: usize = 1;
    const MOUNT_ID: usize = 18;
    const WANT_MOUNT_ID: libc::c_uint = 0x1000;
    const IMMUTABLE_OR_APPEND_ONLY: u64 = 0x10 | 0x20;
    const MOUNT_ROOT: u64 = 0x2000;

    let mut words = [0u64; 32];
    let flags = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW;
    // A failure leaves zeroes, which claim nothing.
    let _ = name.with_nix_path(|name| {
        // SAFETY: the name is a C string, and the buffer has the size and alignment of `struct statx`.
        unsafe {
            libc::syscall(libc::SYS_statx, directory.as_raw_fd(), name.as_ptr(), flags, WANT_MOUNT_ID, &raw mut words)
        }
    });
    Placement {
        mount: words[MOUNT_ID],
        is_mount_point: words[ATTRIBUTES] & MOUNT_ROOT != 0,
        is_immutable: words[ATTRIBUTES] & IMMUTABLE_OR_APPEND_ONLY != 0,
    }
}

/// Renames within one directory, or fails with EEXIST.
pub fn rename_without_replacing(directory: BorrowedFd<'_>, from: &OsStr, to: &OsStr) -> nix::Result<()> {
    const NO_REPLACE: libc::c_uint = 1;
    let raw = directory.as_raw_fd();
    let result = from.with_nix_path(|from| {
        to.with_nix_path(|to| {
            // SAFETY: both names are C strings.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_renameat2, raw, from.as_ptr(), raw, to.as_ptr(), NO_REPLACE)
            })
        })
    })??;
    match result {
        // NFS lacks the flag. A plain rename of a directory replaces an empty directory at most.
        Err(Errno::EINVAL | Errno::ENOSYS) => nix::fcntl::renameat(directory, from, directory, to),
        other => other.map(drop),
    }
}
