//! The directories of the copy: making them, writing in them, and finishing them.
//!
//! A new directory is podprep's own, with the mode `UNFINISHED`, until all in it is done. Only then
//! does it get its times, mode and owner. So a read-only directory can be filled, root needs no
//! more than CAP_CHOWN, and after a kill the mode tells the next run to finish it.
//!
//! On a re-run, a finished directory may be closed to podprep. It is opened up only when a call in
//! it is refused, and only if a run after a kill would set it right again.

use super::copier::{Copier, copied_mode, is_temporary_name, times_of};
use super::failure;
use super::job::SeedJob;
use crate::fs::access::FileType;
use crate::fs::directory::Entries;
use crate::fs::handle::{SETGID, chown};
use crate::fs::path::file_id;
use crate::report::{self, Result};
use crate::volumes::claims::Claim;
use crate::volumes::node::{Node, belongs_to, mode_of};
use crate::volumes::traverse::Place;
use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::sys::stat::{FileStat, Mode, UtimensatFlags, fstat, fstatat, mkdirat, utimensat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use std::os::fd::AsFd;

/// The sticky bit means nothing on a private directory, so it can serve as a mark.
pub const UNFINISHED: u32 = 0o1700;

/// A directory of the copy, and what may be done to it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub node: &'a Node,
    /// Whether it ends up with the source's mode and times and with the owner, or as it was.
    is_copy: bool,
    may_chmod: bool,
    may_chown: bool,
    /// Whom to act as from the start, on a share where nothing can be given away afterwards.
    creator: Option<u32>,
}

impl<'a> Target<'a> {
    /// A directory that is written in, but is itself no part of the copy.
    pub fn outside(node: &'a Node, job: &SeedJob<'_>) -> Target<'a> {
        Target {
            node,
            is_copy: false,
            may_chmod: false,
            may_chown: false,
            creator: job.creates_as_owner.then_some(job.policy.owner.uid),
        }
    }

    /// Makes a call in this directory, and opens it up if the call is refused.
    pub fn call<T>(&self, at: &Place<'_>, call: impl Fn() -> nix::Result<T>) -> nix::Result<T> {
        if let Some(uid) = self.creator {
            at.rights.switch_to(uid);
        }
        let mut may_open_up = true;
        loop {
            match at.rights.attempt(self.node.uid(), &call) {
                Err(Errno::EACCES | Errno::EPERM) if may_open_up && self.open_up(at) => {
                    may_open_up = false;
                }
                outcome => return outcome,
            }
        }
    }

    /// Returns whether another attempt makes sense. Workers may do this side by side.
    fn open_up(&self, at: &Place<'_>) -> bool {
        let node = self.node;
        let take = || self.may_chown && chown(node, Some(0), None).is_ok();
        if node.stat.st_mode & 0o700 == 0o700 {
            return take();
        }
        let mode = UNFINISHED | node.stat.st_mode & SETGID;
        let mark = || at.rights.attempt(node.uid(), || node.chmod(mode)).is_ok();
        self.may_chmod && (mark() || take() && mark())
    }
}

impl Copier<'_> {
    /// `path` is the directory's own, relative to the root.
    pub fn target<'a>(&self, node: &'a Node, source: &FileStat, path: &[u8]) -> Target<'a> {
        let policy = self.job.policy;
        let is_claimed = matches!(self.claims.on(path), Some(Claim::Directory));
        let is_copy =
            self.is_unfinished(&node.stat, source) || !(self.job.options.keep || is_claimed);
        // The next run sets a copy right again, and so does the option that claims a directory.
        let is_restored = is_copy || is_claimed;
        Target {
            is_copy,
            may_chmod: !policy.dry_run && (is_restored || has_mode(&node.stat, source)),
            may_chown: !policy.dry_run && is_restored && policy.euid == 0,
            ..Target::outside(node, self.job)
        }
    }

    /// Whether it bears the mark, or a run was killed between its `chmod` and its `chown`.
    fn is_unfinished(&self, stat: &FileStat, source: &FileStat) -> bool {
        let policy = self.job.policy;
        let lacks_only_owner = has_mode(stat, source)
            && stat.st_mtime == source.st_mtime
            && !belongs_to(stat, policy.owner);
        [policy.euid, policy.owner.uid].contains(&stat.st_uid)
            && (is_marked(stat) || lacks_only_owner)
    }

    /// Opens the entry that is to be a directory's copy, and makes it if it is missing. Under
    /// `check` a missing one is None.
    pub fn open_directory(&self, parent: Target<'_>, at: &Place<'_>) -> Result<Option<Node>> {
        let open = || parent.call(at, || parent.node.child(at.name()));
        match open() {
            Err(Errno::ENOENT) if self.job.policy.dry_run => return Ok(None),
            Err(Errno::ENOENT) => {}
            Ok(node) if self.roots[0] == Some(file_id(&node.stat)) => {
                return Err(failure::overlap(self.job));
            }
            Ok(node) => return Ok(Some(node)),
            Err(errno) => return Err(self.unwritable(errno, at)),
        }
        let mode = Mode::from_bits_truncate(UNFINISHED);
        match parent.call(at, || mkdirat(parent.node, at.name(), mode)) {
            Ok(()) | Err(Errno::EEXIST) => open().map(Some),
            Err(errno) => Err(errno),
        }
        .map_err(|errno| self.unwritable(errno, at))
    }

    /// Readies what `open_directory` found, and returns whether the walk should go into it.
    pub fn enter(&self, target: Target<'_>, at: &Place<'_>) -> Result<bool> {
        let (node, keep) = (target.node, self.job.options.keep);
        match node.file_type() {
            FileType::Directory => {}
            _ if keep => return Ok(false),
            FileType::Link => return Err(failure::link_in_the_way(&self.destination_path(at))),
            FileType::Regular | FileType::Special => {
                let cause = "it is a file, and the source has a directory of that name";
                return Err(failure::in_the_way(&self.destination_path(at), cause));
            }
        }
        match target.call(at, || fstatat(node, ".", AtFlags::empty())) {
            Ok(_) => {
                self.clear_temporaries(target, at);
                return Ok(true);
            }
            Err(Errno::EACCES) if self.job.policy.dry_run => {
                self.unseen.add(|| self.destination_path(at));
            }
            // If a run made it, that run also finished it.
            Err(Errno::EACCES) if keep && !at.path.is_empty() => {
                let path = self.destination_path(at);
                report::step(format_args!(
                    "{path} is closed to podprep, and is kept as it is"
                ));
            }
            Err(errno) => return Err(self.unwritable(errno, at)),
        }
        Ok(false)
    }

    /// Removes the files that a killed run had not finished. If their run is still alive, it finds
    /// its file gone and writes it again. One that cannot be removed harms nothing.
    pub fn clear_temporaries(&self, target: Target<'_>, at: &Place<'_>) {
        if self.job.policy.dry_run {
            return;
        }
        let directory = target.node;
        let Ok(entries) = at
            .rights
            .attempt(directory.uid(), || Entries::of(directory.as_fd()))
        else {
            return;
        };
        for name in entries
            .names()
            .filter(|name| is_temporary_name(name.as_encoded_bytes()))
        {
            let remove = || unlinkat(directory, name.as_os_str(), UnlinkatFlags::NoRemoveDir);
            let _ = target.call(at, remove);
        }
    }

    /// Gives a directory its times, mode and owner, when all in it is done.
    pub fn finish(&self, target: Target<'_>, source: &FileStat, at: &Place<'_>) -> Result<()> {
        let (node, policy) = (target.node, self.job.policy);
        let stat = fstat(node).map_err(|errno| self.unwritable(errno, at))?;
        if !target.is_copy {
            return restore(node, &stat, at).map_err(|errno| self.unwritable(errno, at));
        }
        // Such as a volume's root, which is root's whoever the pod runs as.
        if policy.euid != 0 && policy.euid != stat.st_uid {
            return Ok(());
        }
        if !has_mode(&node.stat, source) || !belongs_to(&node.stat, policy.owner) {
            self.note_written(at);
        }
        if policy.dry_run {
            return Ok(());
        }

        // A share may refuse root any change to the volume's own root.
        let is_tolerated = |errno| at.path.is_empty() && errno == Errno::EPERM;
        let mut is_owners = belongs_to(&stat, policy.owner);
        let (accessed, modified) = times_of(source);
        if !has_mode(&stat, source) || times_of(&stat).1 != modified {
            let change = || {
                utimensat(
                    node,
                    ".",
                    &accessed,
                    &modified,
                    UtimensatFlags::FollowSymlink,
                )?;
                node.chmod(copied_mode(source) | stat.st_mode & SETGID)
            };
            let mut outcome = at.rights.attempt(stat.st_uid, change);
            if outcome == Err(Errno::EPERM)
                && target.may_chown
                && chown(node, Some(0), None).is_ok()
            {
                is_owners = false;
                outcome = at.rights.attempt(0, change);
            }
            match outcome {
                Err(errno) if !is_tolerated(errno) => return Err(self.unwritable(errno, at)),
                _ => {}
            }
        }
        if !is_owners
            && let Err(errno) = chown(node, Some(policy.owner.uid), policy.owner.gid)
            && !is_tolerated(errno)
        {
            return Err(self.owner_refused(errno, at));
        }
        Ok(())
    }
}

/// Undoes `open_up`.
fn restore(node: &Node, now: &FileStat, at: &Place<'_>) -> nix::Result<()> {
    let before = &node.stat;
    if is_marked(now) && mode_of(now) != mode_of(before) {
        at.rights
            .attempt(now.st_uid, || node.chmod(mode_of(before)))?;
    }
    if now.st_uid == 0 && before.st_uid != 0 {
        chown(node, Some(before.st_uid), None)?;
    }
    Ok(())
}

pub fn is_marked(stat: &FileStat) -> bool {
    mode_of(stat) & !SETGID == UNFINISHED
}

/// A setgid bit comes from the volume and is kept, so that its group still decides for new files.
fn has_mode(stat: &FileStat, source: &FileStat) -> bool {
    mode_of(stat) & !SETGID == copied_mode(source)
}
