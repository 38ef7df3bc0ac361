//! Whether a file system keeps its files in memory.

use nix::sys::statfs::fstatfs;
use std::os::fd::BorrowedFd;

const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const NINE_P: u32 = 0x0102_1997;
/// virtiofs reports this too.
const FUSE: u32 = 0x6573_5546;

/// In the order of how much care a file from there needs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Medium {
    #[default]
    Disk,
    /// Another program serves it, as in a sandbox such as gVisor or Kata.
    Unknown,
    Memory,
}

impl Medium {
    pub fn of(file: BorrowedFd<'_>) -> nix::Result<Medium> {
        Ok(match fstatfs(file)?.filesystem_type().0 as u32 {
            TMPFS | RAMFS => Medium::Memory,
            NINE_P | FUSE => Medium::Unknown,
            _ => Medium::Disk,
        })
    }
}
