//! Staging: read one generation of the sources, compose the files, and publish all of them or none.
//!
//! `scan` lists what is to be written, reading through `source`. `publish` writes it into a `scratch` directory
//! and renames it into directories that `walk` opened. `stage` repeats the two until one attempt sees no change.

mod compare;
mod conflicts;
mod content;
mod create;
mod entry;
mod export;
mod failure;
mod job;
mod listing;
mod loan;
mod publish;
mod scan;
mod scratch;
mod source;
mod ssh_key;
mod stage;
mod template;
mod text;
mod unwatchable;
mod verify;
mod walk;
mod watch;

pub use create::{make_directory, make_home};
pub use job::{Job, Style, Work};
pub use stage::{Staged, Stager};
pub use unwatchable::warn_if_never_changing;
pub use verify::{verify, verify_directory};
pub use watch::Watcher;
#[cfg(any(test, fuzzing))]
pub use {template::Piece, template::next_piece, text::TextFilter};

use crate::access::FileType;
use nix::sys::stat::{FileStat, Mode, umask};

const MOST_FILES: usize = 10_000;

/// Clears the umask, and puts it back for CMD.
struct NoUmask(Mode);

impl NoUmask {
    fn new() -> NoUmask {
        NoUmask(umask(Mode::empty()))
    }
}

impl Drop for NoUmask {
    fn drop(&mut self) {
        umask(self.0);
    }
}

/// Device and inode.
type FileId = (u64, u64);

fn file_id(stat: &FileStat) -> FileId {
    (stat.st_dev, stat.st_ino)
}
