//! `--own` and `--seed`, and what they must leave to the other options.

use super::context::Context;
use crate::files;
use crate::fs::{DirPolicy, access, walk};
use crate::plan::{Destination, Own, Plan, Seed};
use crate::report::{self, Result, Table, problem, show};
use crate::volumes::{self, Claims, Outcome, OwnJob, SeedJob};
use nix::unistd::geteuid;
use std::path::{Path, PathBuf};

/// Without `--user`, the default owner of a root podprep is root, and a slip must not give a
/// database to root.
pub fn require_named_owner(plan: &Plan) -> Result<()> {
    let is_named = plan.files.owner.is_some() || plan.identity.user.is_some();
    let mut owned = plan.volumes.owned.iter();
    match owned.find(|own| own.options.owner.is_none()) {
        Some(own) if !is_named && geteuid().is_root() => Err(problem!(Usage,
            "--own {} does not say whose it should be", show(&own.path.path);
            "podprep runs as root, and does not assume that root is meant";
            "add --user, --owner or the option owner=; for root itself, write owner=0")),
        _ => Ok(()),
    }
}

/// Each `--own` that is in the home, or each that is not.
pub fn own(context: &mut Context<'_>, in_home: bool) -> Result<()> {
    let plan = context.plan;
    require_named_owner(plan)?;
    for own in &plan.volumes.owned {
        if own.path.is_in_home() == in_home {
            log(plan, run_own(context, own)?)?;
        }
    }
    Ok(())
}

/// Each `--seed` that is in the home, or each that is not.
pub fn seed(context: &mut Context<'_>, in_home: bool) -> Result<()> {
    let plan = context.plan;
    for seed in &plan.volumes.seeded {
        if seed.destination.is_in_home() == in_home {
            log(plan, run_seed(context, seed)?)?;
        }
    }
    Ok(())
}

/// A row for each `--own` and `--seed`.
pub fn check(context: &mut Context<'_>, table: &mut Table) {
    let plan = context.plan;
    for own in &plan.volumes.owned {
        add_row(table, "own", run_own(context, own));
    }
    for seed in &plan.volumes.seeded {
        add_row(table, "seed", run_seed(context, seed));
    }
}

fn log(plan: &Plan, outcome: Outcome) -> Result<()> {
    report::step(format_args!("{}", outcome.summary));
    match outcome.warning {
        Some(warning) => plan.messages.strictness.warn(warning),
        None => Ok(()),
    }
}

fn add_row(table: &mut Table, subject: &'static str, outcome: Result<Outcome>) {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(problem) => return table.add(subject, Err(problem)),
    };
    if outcome.is_unverifiable {
        table.unverifiable(subject, outcome.summary);
    } else {
        table.add(subject, Ok(outcome.summary));
    }
    if let Some(warning) = outcome.warning {
        table.warn(subject, warning);
    }
}

fn run_own(context: &mut Context<'_>, own: &Own) -> Result<Outcome> {
    let policy = context.policy_with(&own.options)?;
    let mut claims = claims(context);
    // Where one `--own` lies within another, the inner one decides.
    for other in &context.plan.volumes.owned {
        if let Some(path) = locate(context, &other.path) {
            claims
                .entries
                .push((path, context.policy_with(&other.options)?));
        }
    }
    let user = &context.user;
    let is_user = policy.owner.uid == user.uid;
    let job = OwnJob {
        path: context.path_of(&own.path)?,
        options: &own.options,
        policy,
        // An init container has the pod's fsGroup and supplemental groups, as the app will.
        groups: if is_user {
            user.groups()
        } else {
            pod_groups(policy)
        },
    };
    let ask_as_owner = |path: &Path, wanted| {
        if !is_user {
            return None;
        }
        user.act(|| Ok(access::check(path, wanted).is_ok())).ok()
    };
    volumes::own(&job, &claims, &ask_as_owner)
}

/// The groups of an owner that podprep does not become. podprep's primary group is its own.
fn pod_groups(policy: DirPolicy) -> Vec<u32> {
    let others = access::groups().into_iter().skip(1);
    others.chain(policy.owner.group(None)).collect()
}

fn run_seed(context: &mut Context<'_>, seed: &Seed) -> Result<Outcome> {
    let mut claims = claims(context);
    // A home stays private, whatever the mode of the skeleton that is copied into it.
    let homes = std::mem::take(&mut claims.homes);
    claims
        .directories
        .extend(homes.into_iter().map(|(home, _)| home));
    let owned = context.plan.volumes.owned.iter();
    claims
        .directories
        .extend(owned.filter_map(|own| locate(context, &own.path)));
    let job = SeedJob {
        source: &seed.source,
        destination: context.path_of(&seed.destination)?,
        ends_in_slash: seed.destination.ends_in_slash,
        options: &seed.options,
        policy: context.policy_with(&seed.options)?,
        creates_as_owner: false,
    };
    volumes::seed(&job, &claims)
}

/// What staging, `--passwd`, `--mkdir` and `--home` are in charge of. They run later and report
/// their own failures, so whatever cannot be found out here is left out.
fn claims(context: &mut Context<'_>) -> Claims {
    let mut claims = Claims::default();
    let homes = &context.plan.identity.homes;
    if homes.is_empty() {
        add_claims(context, &mut claims);
    }
    // The home may not be chosen yet, so each candidate stands for `~/` in turn.
    let home = context.home.take();
    for candidate in homes {
        claims
            .homes
            .push((locate_path(context, candidate), context.policy));
        context.home = Some(candidate.clone());
        add_claims(context, &mut claims);
    }
    context.home = home;
    claims
}

fn add_claims(context: &Context<'_>, claims: &mut Claims) {
    let passwd = context.passwd().unwrap_or(None);
    if let Ok(work) = context.work(passwd.as_ref()) {
        claims.entries.extend(files::planned_paths(work));
    }
    for (directory, _) in &context.plan.files.directories {
        claims.directories.extend(locate(context, directory));
    }
}

fn locate(context: &Context<'_>, destination: &Destination) -> Option<PathBuf> {
    Some(locate_path(context, &context.path_of(destination).ok()?))
}

/// A path that podprep cannot reach yet is taken as it is written.
fn locate_path(context: &Context<'_>, path: &Path) -> PathBuf {
    let policy = DirPolicy::new(context.policy.owner, context.policy.dir_mode, true);
    match walk::locate(path, policy) {
        Ok((reached, _)) => reached.path(),
        Err(_) => path.components().collect(),
    }
}
