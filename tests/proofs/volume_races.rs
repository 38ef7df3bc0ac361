//! While the app swaps entries for links, renames them and deletes them, `--own` and `--seed`
//! change nothing outside the volume, and `--own` does not fail.

use crate::harness::{
    Call, Tracer, Verdict, Way, assert_none, meanwhile, random, repeats, require,
};
use crate::support::{Outcome, Run};
use crate::volume_scene::{Job, Snapshot, VolumeScene, snapshot};
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

const OWN: Job = Job::Own("mode=0600,dir-mode=0750");
const JOBS: [Job; 3] = [OWN, Job::Own(""), Job::Seed("")];
const BAITS: [&str; 3] = ["outside", "outside/file", "outside/sub"];

/// Where the links lead. It looks like the volume, so that a walk which strays finds work there.
struct Outside<'a> {
    scene: &'a VolumeScene,
    before: Snapshot,
}

impl Outside<'_> {
    fn new(scene: &VolumeScene) -> Outside<'_> {
        for name in ["file", "key", "sub/file", "private/key"] {
            scene.sandbox.write(&format!("outside/{name}"), "bait");
        }
        let before = snapshot(&scene.sandbox.path("outside"));
        Outside { scene, before }
    }

    /// Exchanges the entry for a link, which keeps the entry in the volume under another name.
    fn swap(&self, entry: &Path, bait: &str) {
        let link = entry.with_extension("swapped");
        let _ = symlink(self.scene.sandbox.path(bait), &link);
        let _ = renameat2(
            AT_FDCWD,
            entry,
            AT_FDCWD,
            &link,
            RenameFlags::RENAME_EXCHANGE,
        );
    }

    fn judge(&self, outcome: &Outcome) -> Verdict {
        let after = snapshot(&self.scene.sandbox.path("outside"));
        require(after == self.before, || {
            format!("the outside changed: {after:?}")
        })?;
        // A link or a file in the way of a copy is an error, but a named one.
        let may_fail = matches!(self.scene.job, Job::Seed(_)) && outcome.code == 73;
        require(outcome.code == 0 || may_fail, || format!("{outcome:?}"))
    }

    /// Pauses the run after the call, and swaps every entry at one depth.
    fn swap_at(&self, run: Run<'_>, call: &Call, depth: usize) -> Verdict {
        let swap_all = || {
            for (name, entry) in self.scene.found() {
                if !name.is_empty() && name.matches('/').count() == depth {
                    let bait = if entry.content.is_some() {
                        BAITS[1]
                    } else {
                        BAITS[0]
                    };
                    self.swap(&self.scene.sandbox.path(&format!("out/vol/{name}")), bait);
                }
            }
        };
        let outcome = Tracer(&self.scene.sandbox).pause_at(run, call, swap_all);
        self.judge(&outcome)
            .map_err(|why| format!("at {call}: {why}"))
    }
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn links_appear_between_two_calls() {
    let mut verdicts = Vec::new();
    for job in JOBS {
        let scene = VolumeScene::new(job, Way::WholeRoot, 0);
        let outside = Outside::new(&scene);
        scene.reset();
        let mut calls = Tracer(&scene.sandbox).calls(scene.run());
        let start = calls.iter().position(|call| call.name.contains("dents"));
        calls.drain(..start.unwrap());
        let on_names = ["newfstatat", "openat", "mkdirat", "symlinkat", "getdents64"];
        calls.retain(|call| on_names.contains(&call.name.as_str()));
        for call in random().choose_multiple(&calls, repeats(24)) {
            for depth in 0..2 {
                scene.reset();
                verdicts.push(outside.swap_at(scene.run(), call, depth));
            }
        }
    }
    assert_none(verdicts);
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn control_chmod_by_name_is_led_outside() {
    let scene = VolumeScene::new(OWN, Way::WholeRoot, 0);
    let outside = Outside::new(&scene);
    let chmod = || {
        scene.reset();
        scene.sandbox.program("/bin/busybox chmod -R 600 @/out/vol")
    };
    let is_led_outside = |call: &Call| {
        let verdict = outside.swap_at(chmod(), call, 0);
        verdict.is_err_and(|why| why.contains("the outside changed"))
    };
    assert!(
        Tracer(&scene.sandbox)
            .calls(chmod())
            .iter()
            .rev()
            .skip(1)
            .any(is_led_outside)
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn entries_are_swapped_renamed_and_deleted_while_the_workers_run() {
    let (mut verdicts, mut random, mut changes) = (Vec::new(), random(), 0);
    for job in JOBS {
        let scene = VolumeScene::new(job, Way::WholeRoot, 300);
        let outside = Outside::new(&scene);
        let names: Vec<String> = scene.wanted().into_keys().skip(1).collect();
        let directories: Vec<String> = (0..8).map(|number| format!("many/{number}")).collect();
        for _ in 0..repeats(6) {
            scene.reset();
            let disturb = || {
                let names = if random.u8(..20) == 0 {
                    &directories
                } else {
                    &names
                };
                let entry = scene
                    .sandbox
                    .path(&format!("out/vol/{}", random.choice(names).unwrap()));
                // The test itself must not go through the links that it has made.
                let parent = entry.parent().unwrap();
                if parent.canonicalize().is_ok_and(|real| real == parent) {
                    match random.u8(..3) {
                        0 => outside.swap(&entry, random.choice(BAITS).unwrap()),
                        1 => drop(fs::rename(&entry, entry.with_extension("moved"))),
                        _ => drop(fs::remove_file(&entry).or_else(|_| fs::remove_dir_all(&entry))),
                    }
                    changes += 1;
                }
                std::thread::sleep(std::time::Duration::from_micros(100));
            };
            verdicts.push(outside.judge(&meanwhile(disturb, || scene.run().output())));
        }
    }
    assert!(changes > 0);
    assert_none(verdicts);
}

#[test]
#[ignore = "needs root: tests/all"]
fn seeds_that_share_a_volume_all_succeed() {
    for options in ["", "replace"] {
        let scene = VolumeScene::new(Job::Seed(options), Way::WholeRoot, 200);
        scene.reset();
        for running in [(); 3].map(|()| scene.run().spawn()) {
            running.finish().exits(0);
        }
        scene.judge_complete().unwrap();
    }
}
