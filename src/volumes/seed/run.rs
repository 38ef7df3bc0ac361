//! Finding SRC and DST, copying, and summing up.

use super::copier::Copier;
use super::directories::{Target, UNFINISHED};
use super::failure;
use super::files::{Content, Existing};
use super::job::SeedJob;
use crate::bytes;
use crate::fs::access::{ENTER, FileType, TO_READ, WRITE};
use crate::fs::failure::unexpanded_pattern;
use crate::fs::handle::{Handle, chown};
use crate::fs::path::{PATH_ONLY, file_id};
use crate::fs::retry::with_retries;
use crate::fs::{self, DirPolicy, guard, walk};
use crate::report::{Result, show};
use crate::volumes::claims::{Claim, Claims};
use crate::volumes::crew::Crew;
use crate::volumes::cursor::Directory;
use crate::volumes::node::{Mount, Node};
use crate::volumes::outcome::{Outcome, entries};
use crate::volumes::rights::{Rights, has_cap_chown};
use crate::volumes::traverse::{Place, traverse};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

pub fn seed(job: &SeedJob<'_>, claims: &Claims) -> Result<Outcome> {
    // SRC itself may be a link, as /var/run is.
    let source = match Node::open_with(
        AT_FDCWD,
        job.source.as_os_str(),
        PATH_ONLY - OFlag::O_NOFOLLOW,
    ) {
        Ok(source) => source,
        Err(Errno::ENOENT) if let Some(problem) = unexpanded_pattern(job.source) => {
            return Err(problem);
        }
        Err(errno @ (Errno::ENOENT | Errno::ENOTDIR)) if !job.options.optional => {
            return Err(failure::missing_source(job, errno));
        }
        Err(errno) => return without_source(job, errno),
    };
    let (reached, passed) = with_retries(|| walk::locate(&job.destination, job.policy))?;
    if passed.contains(&file_id(&source.stat)) {
        return Err(failure::overlap(job));
    }
    fs::without_umask(|| match source.file_type() {
        FileType::Directory => seed_directory(job, &source, &reached.path(), claims),
        FileType::Regular => {
            let mut path = reached.path();
            if job.ends_in_slash || reached.found().is_some() {
                path.push(job.source.file_name().unwrap_or_default());
            }
            seed_file(job, &path, claims)
        }
        FileType::Link | FileType::Special => Err(failure::special_source(job)),
    })
}

/// SRC is missing, or cannot be read.
fn without_source(job: &SeedJob<'_>, errno: Errno) -> Result<Outcome> {
    let source = show(job.source).to_string();
    let mut outcome = Outcome::plain(format!(
        "nothing is seeded from {source}, which is optional"
    ));
    match errno {
        Errno::ENOENT | Errno::ENOTDIR if job.options.optional => {}
        Errno::EACCES if job.options.optional => {
            outcome.warning = Some(failure::left_out(job, 1, &source))
        }
        _ => return Err(failure::unreadable(&source, errno)),
    }
    Ok(outcome)
}

fn seed_directory(
    job: &SeedJob<'_>,
    source: &Node,
    path: &Path,
    claims: &Claims,
) -> Result<Outcome> {
    let source = match source.enter() {
        Ok(source) => source,
        Err(errno) => return without_source(job, errno),
    };
    let mirror = open(path, job.policy, UNFINISHED)?;
    let job = &job_in(&mirror, job, job.destination.clone());
    let mirror = Node::from_handle(&mirror)
        .map_err(|errno| fs::failure::unwritable(path, errno, job.policy))?;
    let mut copier = Copier::new(job, claims.below(path), Mount::of(&source));
    copier.roots = [&source, &mirror].map(|root| Some(file_id(&root.stat)));
    let activity = activity(job);
    let at = &Place {
        path: b"",
        rights: &Rights::new(job.policy.euid),
        crew: &Crew::new(&activity),
    };
    let mut seen = 1;
    if copier.enter(copier.target(&mirror, &source.stat, at.path), at)? {
        seen += traverse(Directory::new(source, Some(mirror)), &copier, at)?;
    }
    sum_up(&copier, seen)
}

fn seed_file(job: &SeedJob<'_>, path: &Path, claims: &Claims) -> Result<Outcome> {
    let source = match Node::open_with(AT_FDCWD, job.source.as_os_str(), TO_READ) {
        Ok(source) => source,
        Err(errno) => return without_source(job, errno),
    };
    let (parent, name) = bytes::split_path(path);
    let parent = open(parent, job.policy, job.policy.dir_mode)?;
    let job = &job_in(&parent, job, path.to_owned());
    let copier = Copier::new(job, claims.below(path), Mount::of(&source));
    if matches!(copier.claims.on(b""), Some(Claim::Entry)) {
        return sum_up(&copier, 1);
    }
    let (stat, content, activity) = (source.stat, Content::File(source), activity(job));
    let copy = || -> Result<()> {
        let at = &Place {
            path: b"",
            rights: &Rights::new(job.policy.euid),
            crew: &Crew::new(&activity),
        };
        let directory = at
            .rights
            .attempt(parent.stat.st_uid, || {
                Node::open_with(parent.as_fd(), ".".as_ref(), PATH_ONLY)
            })
            .map_err(|errno| copier.unwritable(errno, at))?;
        let target = Target::outside(&directory, job);
        copier.clear_temporaries(target, at);
        match copier.existing(target, name, at)? {
            Existing::Kept => Ok(()),
            existing => copier.copy((&stat, &content), (target, name), &existing, at),
        }
    };
    // The directory is no part of the copy, so it is borrowed as for a staged file. Acting as its
    // owner is left to `Rights`.
    let policy = DirPolicy {
        may_act_as_owner: false,
        ..job.policy
    };
    guard::enter(&parent, WRITE | ENTER, policy, || Ok(copy()?))?;
    sum_up(&copier, 1)
}

fn open(path: &Path, policy: DirPolicy, last_mode: u32) -> Result<Handle> {
    with_retries(|| walk::locate(path, policy)?.0.create(last_mode, policy))
}

/// A share that refuses root a chown which changes nothing will refuse every other. There the
/// entries are made as the owner, and the share decides their group.
fn job_in<'a>(directory: &Handle, job: &SeedJob<'a>, destination: PathBuf) -> SeedJob<'a> {
    let mut policy = job.policy;
    let creates_as_owner = !policy.dry_run
        && policy.owner.uid != policy.euid
        && has_cap_chown()
        && chown(directory, Some(directory.uid()), None) == Err(Errno::EPERM);
    let inherited = directory.inherited_group().filter(|_| policy.euid == 0);
    policy.owner.gid = policy.owner.group(inherited).filter(|_| !creates_as_owner);
    SeedJob {
        destination,
        policy,
        creates_as_owner,
        ..*job
    }
}

fn activity(job: &SeedJob<'_>) -> String {
    format!("seeding {}", show(&job.destination))
}

fn sum_up(copier: &Copier<'_>, seen: u64) -> Result<Outcome> {
    let (job, written) = (copier.job, copier.written.count());
    let (source, destination) = (show(job.source), show(&job.destination));
    let mut outcome = Outcome::plain(format!(
        "{destination} is seeded from {source}: {} seen",
        entries(seen)
    ));
    if !job.policy.dry_run {
        outcome.summary += &format!(", {written} written");
    } else if let Some(example) = copier.written.example() {
        return Err(failure::not_seeded(job, written, example));
    }
    if copier.skipped.count() > 0 {
        outcome.summary += &format!(", {} skipped", copier.skipped.count());
    }
    if let Some(example) = copier.unseen.example() {
        outcome.summary += &format!("; only its owner can read {example}");
        outcome.is_unverifiable = true;
    }
    if let Some(example) = copier.unreadable.example() {
        outcome.warning = Some(failure::left_out(job, copier.unreadable.count(), example));
    }
    Ok(outcome)
}
