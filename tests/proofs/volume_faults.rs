//! A kill or an error at any system call of `--own` or `--seed`: no name holds a part of a file,
//! no directory is right before all in it is, and the next run completes the job.

use crate::harness::{Call, Tracer, Verdict, Way, assert_none, random, repeats, require};
use crate::support::{Outcome, Run};
use crate::volume_scene::{Job, VolumeScene};
use std::time::Instant;

/// Parts of the names of the calls that change something. A kill at any other call leaves what a
/// kill at the next of these does.
const CHANGING: [&str; 9] = [
    "chown",
    "chmod",
    "utimens",
    "mkdir",
    "rename",
    "symlink",
    "unlink",
    "copy_file",
    "exit",
];
const READING: [&str; 6] = [
    "openat",
    "newfstatat",
    "statx",
    "getdents",
    "readlink",
    "pread",
];

macro_rules! for_each_job {
    ($proof:ident) => {
        for_each_job!($proof:
            own_with_chown Job::Own("quick,mode=0600"), RootWithChown;
            own_with_setuid Job::Own("mode=0600"), RootWithSetuid;
            seed_non_root Job::Seed(""), NonRoot;
            seed_with_chown Job::Seed(""), RootWithChown;
            replace_with_chown Job::Seed("replace"), RootWithChown;
            seed_with_setuid Job::Seed(""), RootWithSetuid;
        );
    };
    ($proof:ident: $($name:ident $job:expr, $way:ident;)*) => {
        mod $proof {
            use super::*;
            $(
                #[test]
                #[ignore = "needs root and strace: tests/all"]
                fn $name() {
                    $proof($job, Way::$way);
                }
            )*
        }
    };
}

for_each_job!(killed_at_every_change);
fn killed_at_every_change(job: Job, way: Way) {
    let scene = VolumeScene::new(job, way, 0);
    let kill = |call: &Call| {
        scene.reset();
        let outcome = Tracer(&scene.sandbox).signal_at(scene.run(), call, "KILL");
        judge(&scene, &outcome).map_err(|why| format!("at {call}: {why}"))
    };
    assert_none(calls(&scene, &CHANGING).iter().map(kill).collect());
}

for_each_job!(an_error_at_a_call);
fn an_error_at_a_call(job: Job, way: Way) {
    let scene = VolumeScene::new(job, way, 0);
    let mut random = random();
    let mut all = calls(&scene, &[&CHANGING[..8], &READING].concat());
    random.shuffle(&mut all);
    let fail = |call: &Call| {
        let errno = match call.name.as_str() {
            "openat" => "EMFILE",
            name if CHANGING.iter().any(|part| name.contains(part)) => "ENOSPC",
            _ => "EIO",
        };
        scene.reset();
        let outcome = Tracer(&scene.sandbox).fail_at(scene.run(), call, errno);
        let is_named = outcome.code == 0 || outcome.stderr.contains("podprep: error[");
        require(is_named, || format!("no named error: {outcome:?}"))
            .and_then(|()| judge(&scene, &outcome))
            .map_err(|why| format!("{errno} at {call}: {why}"))
    };
    assert_none(all.iter().take(repeats(25)).map(fail).collect());
}

for_each_job!(killed_while_its_workers_run);
fn killed_while_its_workers_run(job: Job, way: Way) {
    let (scene, mut random) = (VolumeScene::new(job, way, 400), random());
    scene.reset();
    let start = Instant::now();
    scene.run().succeeds();
    let duration = start.elapsed();
    let kill = |_| {
        scene.reset();
        let mut child = scene.run().arg("-q").command().spawn().unwrap();
        std::thread::sleep(duration.mul_f64(random.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        judge_stopped(&scene)?;
        judge_next_run(&scene)
    };
    assert_none((0..repeats(4)).map(kill).collect());
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn control_a_killed_cp_leaves_a_part_of_a_file_and_chown_changes_the_top_too_early() {
    for (job, command, finding) in [
        (Job::Seed(""), "cp -a @/src @/out/vol", "is not whole"),
        (
            Job::Own(""),
            "chown 4000:4000 @/out/vol @/out/vol/file",
            "is done before",
        ),
    ] {
        let scene = VolumeScene::new(job, Way::WholeRoot, 0);
        let tracer = Tracer(&scene.sandbox);
        let run = || -> Run<'_> {
            scene.reset();
            scene.sandbox.program(command)
        };
        let is_found = |call: &Call| {
            tracer.signal_at(run(), call, "KILL");
            judge_stopped(&scene).is_err_and(|why| why.contains(finding))
        };
        assert!(tracer.calls(run()).iter().rev().any(is_found), "{command}");
    }
}

/// The calls of an undisturbed run that have one of these in their name.
fn calls(scene: &VolumeScene, names: &[&str]) -> Vec<Call> {
    scene.reset();
    let mut calls = Tracer(&scene.sandbox).calls(scene.run());
    // podprep blocks its signals before anything else. What comes earlier is the dynamic loader's.
    let start = calls.iter().position(|call| call.name == "rt_sigprocmask");
    calls.drain(..start.unwrap());
    calls.retain(|call| names.iter().any(|part| call.name.contains(part)));
    calls
}

fn judge(scene: &VolumeScene, outcome: &Outcome) -> Verdict {
    if outcome.code == 0 {
        scene
            .judge_complete()
            .map_err(|why| format!("exit 0, but {why}"))?;
    }
    judge_stopped(scene)?;
    judge_next_run(scene)
}

fn judge_stopped(scene: &VolumeScene) -> Verdict {
    let (found, wanted) = (scene.found(), scene.wanted());
    for (name, right) in &wanted {
        let entry = found.get(name);
        if right.content.is_some() {
            let is_whole = match scene.job {
                Job::Own(_) => entry.is_some_and(|entry| entry.content == right.content),
                Job::Seed(_) => entry.is_none_or(|entry| entry == right),
            };
            require(is_whole, || format!("'{name}' is not whole: {entry:?}"))?;
        }
        let parent = name.rsplit_once('/').map_or("", |(parent, _)| parent);
        require(
            entry == Some(right) || found.get(parent) != wanted.get(parent),
            || format!("'{parent}' is done before '{name}'"),
        )?;
    }
    Ok(())
}

fn judge_next_run(scene: &VolumeScene) -> Verdict {
    let outcome = scene.run().output();
    require(outcome.code == 0, || format!("the next run: {outcome:?}"))?;
    scene
        .judge_complete()
        .map_err(|why| format!("after the next run, {why}"))
}
