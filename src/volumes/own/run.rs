//! Finding PATH, walking it, and judging the result.

use super::failure;
use super::job::OwnJob;
use super::repair::Repair;
use crate::fs::access::{self, ENTER, FileType, Refusal, WRITE};
use crate::fs::failure::not_staged;
use crate::fs::handle::SETGID;
use crate::fs::path::file_id;
use crate::fs::retry::{Attempt, with_retries};
use crate::fs::{self, DirPolicy, walk};
use crate::plan::SYSTEM_DIRECTORIES;
use crate::report::{Kind, Problem, Result, show};
use crate::volumes::claims::Claims;
use crate::volumes::crew::Crew;
use crate::volumes::node::{Mount, Node, belongs_to};
use crate::volumes::outcome::{Outcome, Tally, entries};
use crate::volumes::rights::Rights;
use crate::volumes::traverse::{Place, traverse};
use nix::errno::Errno;
use nix::sys::stat::{fstat, stat};
use nix::unistd::AccessFlags;
use std::path::{Path, PathBuf};

/// Asks the kernel whether the owner has some access to a path. None if it cannot be asked.
pub type AskAsOwner<'a> = &'a dyn Fn(&Path, AccessFlags) -> Option<bool>;

pub fn own(job: &OwnJob<'_>, claims: &Claims, ask_as_owner: AskAsOwner<'_>) -> Result<Outcome> {
    let path = show(&job.path);
    let (located, root) = match find(job) {
        Ok(found) => found,
        Err(failure) => return Err(explain_unreachable(job, failure.into())),
    };
    let Some(root) = root else {
        return make_missing(job);
    };
    refuse_system_directory(job, &root)?;
    let mut policy = job.policy;
    let inherited = (root.stat.st_mode & SETGID != 0).then_some(root.stat.st_gid);
    policy.owner.gid = policy.owner.group(inherited.filter(|_| policy.euid == 0));
    let job = &OwnJob {
        path: job.path.clone(),
        policy,
        groups: job.groups.clone(),
        ..*job
    };
    let owner = job.owner();
    if job.options.quick && job.is_right(&root.stat) {
        return Ok(Outcome::plain(format!(
            "{path} already belongs to {owner}, so quick skips what is below it"
        )));
    }

    let repair = Repair {
        job,
        claims: claims.below(&located),
        mount: Mount::of(&root),
        changed: Tally::default(),
        refused: Tally::default(),
        unwritable: Tally::default(),
        unseen: Tally::default(),
    };
    let seen = entries(1 + walk_from(&root, &repair)?);
    if let (true, Some(example)) = (job.policy.dry_run, repair.changed.example()) {
        return Err(failure::not_owned(job, repair.changed.count(), example));
    }

    // PATH is looked at afresh, since some shares accept a chown and ignore it.
    let stat = fstat(&root).map_err(|errno| failure::call_failed(&path.to_string(), errno))?;
    let state = if belongs_to(&stat, job.policy.owner) {
        format!("belongs to {owner}")
    } else {
        let needed = if root.file_type() == FileType::Directory {
            WRITE | ENTER
        } else {
            WRITE
        };
        if !ask_as_owner(&located, needed).unwrap_or(job.mode_lets_owner_write(&stat)) {
            return Err(failure::unusable(job, &stat));
        }
        format!("cannot be given to {owner}, who can write it all the same")
    };
    let mut outcome = Outcome::plain(format!("{path} {state}: {seen} seen"));
    if !job.policy.dry_run {
        outcome.summary += &format!(", {} changed", repair.changed.count());
    }
    if repair.refused.count() > 0 {
        outcome.summary += &format!(", {} that podprep may not change", repair.refused.count());
    }
    if let Some(example) = repair.unseen.example() {
        outcome.summary += &format!("; {example}, and what is in it takes DAC_READ_SEARCH to see");
        outcome.is_unverifiable = true;
    }
    if let Some(example) = repair.unwritable.example() {
        let count = repair.unwritable.count();
        outcome.warning = Some(failure::unwritable_entries(job, count, example));
    }
    Ok(outcome)
}

/// PATH without its trusted links, and what is there. Nothing is made or borrowed on the way.
fn find(job: &OwnJob<'_>) -> Attempt<(PathBuf, Option<Node>)> {
    let policy = DirPolicy {
        may_borrow: false,
        ..job.policy
    };
    let (reached, _) = walk::locate(&job.path, policy)?;
    let located = reached.path();
    if let Some(system) = SYSTEM_DIRECTORIES
        .iter()
        .find(|system| located == Path::new(system))
    {
        return Err(failure::system_directory(job, system).into());
    }
    let root = match &reached.entry {
        Some(entry) if entry.file_type() == FileType::Link || entry.path != located => {
            return Err(walk::no_directory(&located, entry, &reached.directory).into());
        }
        entry => entry.as_ref().or(reached.found()),
    };
    let root = root.map(Node::from_handle).transpose();
    let root = root.map_err(|errno| fs::failure::unwritable(&job.path, errno, policy))?;
    Ok((located, root))
}

/// The walk's advice is for staging, which may borrow a closed directory.
fn explain_unreachable(job: &OwnJob<'_>, problem: Problem) -> Problem {
    if problem.kind == Kind::DestinationUnwritable
        && job.policy.euid == 0
        && let Err(Refusal {
            path,
            errno: Errno::EACCES,
            ..
        }) = access::check(&job.path, AccessFlags::F_OK)
        && let Ok(stat) = stat(&path)
    {
        return failure::closed(&show(&path).to_string(), &stat);
    }
    problem
}

/// A bind mount, or a link in the image such as /bin, gives such a directory another path.
fn refuse_system_directory(job: &OwnJob<'_>, root: &Node) -> Result<()> {
    for system in SYSTEM_DIRECTORIES {
        if stat(system).is_ok_and(|stat| file_id(&stat) == file_id(&root.stat)) {
            return Err(failure::system_directory(job, system));
        }
    }
    Ok(())
}

fn make_missing(job: &OwnJob<'_>) -> Result<Outcome> {
    let (path, policy) = (show(&job.path), job.policy);
    if job.options.optional {
        return Ok(Outcome::plain(format!("{path} is missing, and optional")));
    }
    if policy.dry_run {
        return Err(not_staged(&job.path, "it does not exist"));
    }
    fs::without_umask(|| {
        with_retries(|| {
            walk::locate(&job.path, policy)?
                .0
                .create(policy.dir_mode, policy)
        })
    })?;
    Ok(Outcome::plain(format!(
        "{path} was missing, and is made for {}",
        job.owner()
    )))
}

/// Returns how many entries there were below the root.
fn walk_from(root: &Node, repair: &Repair<'_>) -> Result<u64> {
    let activity = format!("examining the owners in {}", show(&repair.job.path));
    let at = &Place {
        path: b"",
        rights: &Rights::new(repair.job.policy.euid),
        crew: &Crew::new(&activity),
    };
    if root.file_type() != FileType::Directory {
        repair.repair(root, None, at)?;
    } else if let Some(directory) = repair.enter(root, None, at)? {
        return traverse(directory, repair, at);
    }
    Ok(0)
}
