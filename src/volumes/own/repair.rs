//! What `--own` does to each entry.

use super::failure;
use super::job::OwnJob;
use crate::fs::access::{self, ENTER, FileType, WRITE};
use crate::fs::handle::{SETGID, chown};
use crate::report::{self, Problem, Result, attributes};
use crate::volumes::claims::{Claim, ClaimsBelow};
use crate::volumes::cursor::Directory;
use crate::volumes::node::{Mount, Node, belongs_to, is_gone, mode_of};
use crate::volumes::outcome::{Tally, shown};
use crate::volumes::traverse::{Place, Visitor};
use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::sys::stat::{FileStat, fstat, fstatat};
use nix::unistd::{Gid, Uid, fchownat};
use std::os::fd::AsFd;
use std::path::Path;

/// These belong to the file system, and not to the app, where they are directly in PATH.
const LEFT_ALONE: [&[u8]; 2] = [b"lost+found", b".snapshot"];
const NO_FOLLOW: AtFlags = AtFlags::AT_SYMLINK_NOFOLLOW;

pub struct Repair<'a> {
    pub job: &'a OwnJob<'a>,
    pub claims: ClaimsBelow,
    pub mount: Mount,
    /// Under `check`, those that would change.
    pub changed: Tally,
    /// Entries that stay wrong because the change was refused.
    pub refused: Tally,
    /// Those below PATH that the owner is left unable to write.
    pub unwritable: Tally,
    /// Directories that `check` could not enter.
    pub unseen: Tally,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Needless,
    Made,
    Refused(Errno),
}

impl Visitor for Repair<'_> {
    fn visit(
        &self,
        parent: &Directory,
        listed_inode: u64,
        at: &Place<'_>,
    ) -> Result<Option<Directory>> {
        let claim = self.claims.on(at.path);
        if matches!(claim, Some(Claim::Entry))
            || LEFT_ALONE.contains(&at.path)
            || self.job.options.excludes(at.path)
        {
            return Ok(None);
        }
        let (parent, name) = (&parent.node, at.name());
        let stat = at
            .rights
            .attempt(parent.uid(), || fstatat(parent, name, NO_FOLLOW));
        let Some(stat) = self.unless_gone(stat, at)? else {
            return Ok(None);
        };
        if FileType::of(&stat) != FileType::Directory {
            if claim.is_some() || self.job.is_right(&stat) {
                return Ok(None);
            }
            // The usual case takes one call. All others are settled on a descriptor.
            if self.job.new_mode(&stat).is_none()
                && self.mount.surely_holds(&stat, listed_inode)
                && self.chown_by_name(parent, at)
            {
                self.changed.add(|| self.describe(&stat, at));
                return Ok(None);
            }
        }

        let node = at.rights.attempt(parent.uid(), || parent.child(name));
        let Some(node) = self.unless_gone(node, at)? else {
            return Ok(None);
        };
        if !self.mount.holds(&node, at.rights) {
            report::detail(format_args!(
                "{} is another mount, and is left alone",
                self.shown(at)
            ));
        } else if node.file_type() == FileType::Directory {
            return self.enter(&node, Some(parent), at);
        } else {
            self.repair(&node, Some(parent), at)?;
        }
        Ok(None)
    }

    fn leave(
        &self,
        directory: &Directory,
        parent: Option<&Directory>,
        at: &Place<'_>,
    ) -> Result<()> {
        if self.is_anothers(&directory.node.stat, at) {
            return Ok(());
        }
        self.repair(&directory.node, parent.map(|parent| &parent.node), at)
    }

    fn unlistable(&self, path: &[u8], errno: Errno) -> Problem {
        failure::call_failed(&shown(&self.job.path, path), errno)
    }
}

impl Repair<'_> {
    /// Opens a directory for the walk, or deals with it as one that is closed.
    pub fn enter(
        &self,
        node: &Node,
        parent: Option<&Node>,
        at: &Place<'_>,
    ) -> Result<Option<Directory>> {
        let (job, stat) = (self.job, &node.stat);
        let mut entered = at.rights.attempt(node.uid(), || node.enter());
        if matches!(entered, Err(Errno::EACCES)) && self.open_up(node, at) {
            entered = at
                .rights
                .attempt(node.uid(), || node.enter())
                .and_then(|mut entered| {
                    entered.stat = fstat(&entered)?;
                    Ok(entered)
                });
        }
        if !matches!(entered, Err(Errno::EACCES)) {
            return Ok(self
                .unless_gone(entered, at)?
                .map(|node| Directory::new(node, None)));
        }
        if self.is_anothers(stat, at) || job.options.quick && job.is_right(stat) {
            return Ok(None);
        }
        if job.policy.dry_run {
            self.unseen.add(|| self.describe(stat, at));
        } else if job.policy.euid == 0 {
            return Err(failure::closed(&self.shown(at), stat));
        }
        self.repair(node, parent, at)?;
        Ok(None)
    }

    /// Lets the owner into a directory whose mode is to change anyway. The mode is not yet the
    /// wanted one, since that would vouch for the entries below.
    fn open_up(&self, node: &Node, at: &Place<'_>) -> bool {
        let Some(wanted) = self.job.new_mode(&node.stat) else {
            return false;
        };
        if self.job.policy.dry_run || node.stat.st_mode & 0o500 == 0o500 {
            return false;
        }
        let interim = if wanted & 0o200 == 0 { 0o700 } else { 0o500 } | wanted & SETGID;
        at.rights
            .attempt(node.uid(), || node.chmod(interim))
            .is_ok()
    }

    /// Gives one entry its mode and its owner, as far as the kernel lets it.
    pub fn repair(&self, node: &Node, parent: Option<&Node>, at: &Place<'_>) -> Result<()> {
        let (job, stat) = (self.job, &node.stat);
        // The mode comes first: without CAP_FOWNER, root can change it only while the entry is its.
        let new_mode = job.new_mode(stat);
        let mut chmod = Change::Needless;
        if let Some(mode) = new_mode {
            chmod = self.judge(self.chmod(node, mode, at), at)?;
        }
        let mut chown = Change::Needless;
        if !belongs_to(stat, job.policy.owner) {
            chown = self.judge(self.chown(node, at), at)?;
        }
        if let (Change::Refused(_), Change::Made, Some(mode)) = (chmod, chown, new_mode) {
            chmod = self.judge(self.chmod(node, mode, at), at)?;
        }

        if chmod == Change::Made || chown == Change::Made {
            self.changed.add(|| self.describe(stat, at));
        }
        match (chmod, chown) {
            (_, Change::Refused(_)) => {}
            (Change::Refused(errno), _) if job.policy.euid == 0 => {
                return Err(failure::mode_refused(&self.shown(at), stat, errno));
            }
            (Change::Refused(_), _) => {}
            _ => return Ok(()),
        }
        self.refused.add(String::new);
        if let Some(parent) = parent
            && !self.owner_can_write(stat, parent, at)
        {
            self.unwritable.add(|| self.describe(stat, at));
        }
        Ok(())
    }

    fn judge(&self, outcome: nix::Result<()>, at: &Place<'_>) -> Result<Change> {
        match outcome {
            Ok(()) => Ok(Change::Made),
            Err(errno) if is_gone(errno) => Ok(Change::Needless),
            Err(errno) if is_refusal(errno) => Ok(Change::Refused(errno)),
            Err(errno) => Err(failure::call_failed(&self.shown(at), errno)),
        }
    }

    /// Under `check`, this and `chown` only foretell the kernel's answer.
    fn chmod(&self, node: &Node, mode: u32, at: &Place<'_>) -> nix::Result<()> {
        let policy = self.job.policy;
        if policy.dry_run {
            return permitted_if(policy.euid == 0 || policy.euid == node.uid());
        }
        at.rights.attempt(node.uid(), || node.chmod(mode))
    }

    fn chown(&self, node: &Node, at: &Place<'_>) -> nix::Result<()> {
        let (policy, owner) = (self.job.policy, self.job.policy.owner);
        if policy.dry_run {
            let is_own = policy.euid == node.uid() && policy.euid == owner.uid;
            let is_member = owner.gid.is_none_or(|gid| self.job.groups.contains(&gid));
            return permitted_if(policy.euid == 0 || is_own && is_member);
        }
        // The kernel drops a program's set-id bits too, which takes its owner's rights.
        at.rights
            .attempt(node.uid(), || chown(node, Some(owner.uid), owner.gid))
    }

    /// Returns whether it worked.
    fn chown_by_name(&self, parent: &Node, at: &Place<'_>) -> bool {
        let owner = self.job.policy.owner;
        let (uid, gid) = (Uid::from_raw(owner.uid), owner.gid.map(Gid::from_raw));
        !self.job.policy.dry_run && fchownat(parent, at.name(), Some(uid), gid, NO_FOLLOW).is_ok()
    }

    fn owner_can_write(&self, stat: &FileStat, parent: &Node, at: &Place<'_>) -> bool {
        let policy = self.job.policy;
        let needed = match FileType::of(stat) {
            FileType::Link => return true,
            // A file of the owner's own is read-only because the app wants it so.
            _ if stat.st_uid == policy.owner.uid => return true,
            _ if policy.euid != policy.owner.uid => return self.job.mode_lets_owner_write(stat),
            FileType::Directory => WRITE | ENTER,
            FileType::Regular | FileType::Special => WRITE,
        };
        match access::permits(parent.as_fd(), Path::new(at.name()), needed) {
            Ok(()) => true,
            Err(errno) => is_gone(errno),
        }
    }

    /// Whether this directory is as another option made it. Only the parent of a claimed entry is
    /// spared: one further up may just as well be data that root wrote. `check` accepts both,
    /// since those options run after this one.
    fn is_anothers(&self, stat: &FileStat, at: &Place<'_>) -> bool {
        match self.claims.on(at.path) {
            _ if at.path.is_empty() => false,
            Some(Claim::Ancestor { policy, is_parent }) => {
                (is_parent || self.job.policy.dry_run)
                    && stat.st_uid == policy.owner.uid
                    && mode_of(stat) & !SETGID == policy.dir_mode & !SETGID
            }
            claim => claim.is_some(),
        }
    }

    /// The app may delete or rename any entry during the walk.
    fn unless_gone<T>(&self, outcome: nix::Result<T>, at: &Place<'_>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(errno) if is_gone(errno) => Ok(None),
            Err(errno) => Err(failure::call_failed(&self.shown(at), errno)),
        }
    }

    fn shown(&self, at: &Place<'_>) -> String {
        shown(&self.job.path, at.path)
    }

    fn describe(&self, stat: &FileStat, at: &Place<'_>) -> String {
        format!("{} is {}", self.shown(at), attributes(stat))
    }
}

/// The ways in which a lack of privilege, a share or a user namespace says no.
fn is_refusal(errno: Errno) -> bool {
    use Errno::{EACCES, EINVAL, ENOSYS, EOPNOTSUPP, EPERM};
    matches!(errno, EPERM | EACCES | EINVAL | EOPNOTSUPP | ENOSYS)
}

fn permitted_if(is_permitted: bool) -> nix::Result<()> {
    if is_permitted {
        Ok(())
    } else {
        Err(Errno::EPERM)
    }
}
