//! What other steps ask of staging without running it.

use super::inventory::job::Work;
use super::inventory::limits::Limits;
use super::inventory::scan::Occasion;
use super::inventory::set::Set;
use super::source::resolve::Sources;
use super::start;
use crate::bytes;
use crate::fs::{DirPolicy, walk};
use crate::plan::Glob;
use crate::report::{Problem, Result, Shown, Strictness, problem};
use std::path::PathBuf;

fn read_only(policy: DirPolicy) -> DirPolicy {
    DirPolicy {
        dry_run: true,
        may_borrow: false,
        ..policy
    }
}

/// The located path of each file that staging would write. It changes nothing and says nothing, and
/// passes over a job that cannot be scanned.
pub fn planned_paths(mut work: Work<'_>) -> Vec<(PathBuf, DirPolicy)> {
    let mut paths = Vec::new();
    for index in 0..work.jobs.len() {
        let policy = work.jobs[index].policy;
        work.jobs[index].policy = read_only(policy);
        let (mut sources, mut limits, mut sets) =
            (Sources::default(), Limits::default(), Vec::new());
        if let (Ok(candidate), _) =
            start::scan(&work, index, Occasion::Start, (&mut sources, &mut limits))
        {
            let _ = Set::join(&mut sets, candidate, &[], &sources);
        }
        for set in &sets {
            paths.extend(set.keys.iter().map(|key| (set.path_of(&key.name), policy)));
        }
    }
    paths
}

/// `--mode` looks like `chmod`, and people give it for files that podprep does not stage.
pub fn warn_of_unused_modes(
    work: &Work<'_>,
    has_plain_mode: bool,
    strictness: Strictness,
) -> Result<()> {
    if !work.jobs.iter().any(|job| job.is_secret()) {
        if has_plain_mode || !work.glob_modes.is_empty() {
            strictness.warn(unused_mode("nothing is staged"))?;
        }
        return Ok(());
    }
    for (glob, _) in work.glob_modes {
        if glob.is_absolute() && !may_match(glob, work) {
            let prefix = Shown(glob.literal_prefix());
            strictness.warn(unused_mode(&format!("nothing is staged to {prefix}")))?;
        }
    }
    Ok(())
}

fn may_match(glob: &Glob, work: &Work<'_>) -> bool {
    let prefix = glob.literal_prefix();
    work.jobs.iter().any(|job| {
        let Ok((reached, _)) = walk::locate(&job.destination, read_only(job.policy)) else {
            return true;
        };
        let located = reached.path();
        bytes::of_path(&located).starts_with(prefix)
            || bytes::below(bytes::as_path(prefix), &located).is_some()
    })
}

fn unused_mode(cause: &str) -> Problem {
    problem!(ModeUnused, "--mode can match no file, since {cause}";
        "it applies only to what --copy, --concat and --template write";
        "for a file that exists already, use --own PATH:mode=MODE; \
         for a directory, --mkdir DIR:mode=MODE")
}
