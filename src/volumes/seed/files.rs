//! Copying one file or link, which has its name only when it is whole.

use super::content::{CHUNK_BYTES, Transfer, is_same_chunk};
use super::copier::{Copier, copied_mode, times_of};
use super::directories::Target;
use super::failure;
use crate::fs::access::FileType;
use crate::fs::directory::rename_without_replacing;
use crate::fs::handle::chown;
use crate::report::{Problem, Result};
use crate::volumes::node::{Node, belongs_to, mode_of};
use crate::volumes::traverse::Place;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{FileStat, Mode, UtimensatFlags, fchmod, fstatat, futimens, utimensat};
use nix::unistd::{UnlinkatFlags, close, symlinkat, unlinkat};
use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};

/// Each other run that starts on the same volume can clear this run's temporary file once.
const MAX_ATTEMPTS: u32 = 20;

pub enum Content {
    /// An empty file. It need not be opened, so any uid can copy it.
    Empty,
    File(Node),
    Link(OsString),
}

/// What the destination has under a name.
pub enum Existing {
    Nothing,
    Kept,
    Entry(FileStat),
}

/// Why an attempt to write an entry failed.
enum Failure {
    Call(Errno),
    Explained(Problem),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Failure {
        Failure::Call(errno)
    }
}

impl Copier<'_> {
    pub fn existing(&self, target: Target<'_>, name: &OsStr, at: &Place<'_>) -> Result<Existing> {
        match target.call(at, || {
            fstatat(target.node, name, AtFlags::AT_SYMLINK_NOFOLLOW)
        }) {
            Err(Errno::ENOENT) => Ok(Existing::Nothing),
            Err(errno) => Err(self.unwritable(errno, at)),
            Ok(_) if self.job.options.keep => Ok(Existing::Kept),
            Ok(stat) if FileType::of(&stat) == FileType::Directory => {
                let cause = "it is a directory, and the source has a file or a link of that name";
                Err(failure::in_the_way(&self.destination_path(at), cause))
            }
            Ok(stat) => Ok(Existing::Entry(stat)),
        }
    }

    /// Makes `name` a copy of the source, unless it is one already.
    pub fn copy(
        &self,
        (source, content): (&FileStat, &Content),
        (target, name): (Target<'_>, &OsStr),
        existing: &Existing,
        at: &Place<'_>,
    ) -> Result<()> {
        if let Existing::Entry(stat) = existing
            && self.looks_same(stat, source)
            && self.holds_same(content, target.node, name, at)?
        {
            return Ok(());
        }
        self.note_written(at);
        if self.job.policy.dry_run {
            return Ok(());
        }
        let mut attempts = 1;
        loop {
            let temporary = OsString::from(self.temporary_name());
            let written = match content {
                Content::Link(text) => self.write_link(source, text, target, &temporary, at),
                Content::File(file) => self.write_file(source, Some(file), target, &temporary, at),
                Content::Empty => self.write_file(source, None, target, &temporary, at),
            };
            let Err(failure) = written.and_then(|()| self.publish(target, &temporary, name, at))
            else {
                return Ok(());
            };
            let remove = || {
                unlinkat(
                    target.node,
                    temporary.as_os_str(),
                    UnlinkatFlags::NoRemoveDir,
                )
            };
            let _ = at.rights.attempt(target.node.uid(), remove);
            match failure {
                Failure::Call(Errno::EEXIST) if self.job.options.keep => return Ok(()),
                Failure::Call(Errno::ENOENT | Errno::ESTALE) if attempts < MAX_ATTEMPTS => {
                    attempts += 1
                }
                Failure::Call(errno) => return Err(self.unwritable(errno, at)),
                Failure::Explained(problem) => return Err(problem),
            }
        }
    }

    /// Only whole seconds are compared, since not every volume keeps more.
    fn looks_same(&self, stat: &FileStat, source: &FileStat) -> bool {
        FileType::of(stat) == FileType::of(source)
            && mode_of(stat) == copied_mode(source)
            && stat.st_size == source.st_size
            && stat.st_mtime == source.st_mtime
            && belongs_to(stat, self.job.policy.owner)
    }

    /// Size and time are not enough: a reproducible build gives every version of a file one time.
    fn holds_same(
        &self,
        content: &Content,
        directory: &Node,
        name: &OsStr,
        at: &Place<'_>,
    ) -> Result<bool> {
        let source = match content {
            Content::Empty => return Ok(true),
            Content::Link(text) => return Ok(readlinkat(directory, name).as_ref() == Ok(text)),
            Content::File(source) => source,
        };
        let owner = self.job.policy.owner.uid;
        let copy = match at.rights.attempt(owner, || directory.readable_child(name)) {
            Ok(copy) if copy.file_type() == FileType::Regular => copy,
            Err(Errno::EACCES) if self.job.policy.dry_run => {
                self.unseen.add(|| self.destination_path(at));
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let size = source.stat.st_size.cast_unsigned();
        let mut offset = 0;
        while is_same_chunk(source.as_fd(), copy.as_fd(), offset, size) {
            offset += CHUNK_BYTES;
            if offset >= size {
                return Ok(true);
            }
            at.crew.pulse()?;
        }
        Ok(false)
    }

    fn write_file(
        &self,
        source: &FileStat,
        content: Option<&Node>,
        target: Target<'_>,
        name: &OsStr,
        at: &Place<'_>,
    ) -> std::result::Result<(), Failure> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let file = target.call(at, || {
            openat(target.node, name, flags, Mode::S_IRUSR | Mode::S_IWUSR)
        })?;
        if let Some(content) = content {
            let mut transfer = Transfer::new(content.as_fd(), file.as_fd(), &content.stat);
            transfer.reserve_room();
            while transfer.advance(&self.methods)? {
                at.crew.pulse().map_err(Failure::Explained)?;
            }
        }
        // The owner comes last, since without CAP_FOWNER root can change only its own files.
        let (accessed, modified) = times_of(source);
        fchmod(&file, Mode::from_bits_truncate(copied_mode(source)))?;
        futimens(&file, &accessed, &modified)?;
        self.give_away(file.as_fd(), at)?;
        // A network file system may report a failed write only now.
        Ok(close(file)?)
    }

    fn write_link(
        &self,
        source: &FileStat,
        text: &OsStr,
        target: Target<'_>,
        name: &OsStr,
        at: &Place<'_>,
    ) -> std::result::Result<(), Failure> {
        target.call(at, || symlinkat(text, target.node, name))?;
        // The app may have renamed something else to this name, which root must not give away.
        let link = target.node.child(name)?;
        if link.file_type() != FileType::Link {
            return Err(Errno::ENOENT.into());
        }
        let (accessed, modified) = times_of(source);
        utimensat(
            target.node,
            name,
            &accessed,
            &modified,
            UtimensatFlags::NoFollowSymlink,
        )?;
        self.give_away(link.as_fd(), at)
    }

    fn give_away(&self, file: BorrowedFd<'_>, at: &Place<'_>) -> std::result::Result<(), Failure> {
        let owner = self.job.policy.owner;
        if owner.uid == at.rights.fsuid() && owner.gid.is_none() {
            return Ok(());
        }
        match chown(file, Some(owner.uid), owner.gid) {
            Ok(()) => Ok(()),
            Err(errno) => Err(Failure::Explained(self.owner_refused(errno, at))),
        }
    }

    fn publish(
        &self,
        target: Target<'_>,
        temporary: &OsStr,
        name: &OsStr,
        at: &Place<'_>,
    ) -> std::result::Result<(), Failure> {
        let directory = target.node.as_fd();
        Ok(target.call(at, || {
            if self.job.options.keep {
                rename_without_replacing(directory, temporary, name)
            } else {
                renameat(directory, temporary, directory, name)
            }
        })?)
    }
}
