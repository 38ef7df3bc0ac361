//! The process that `run` leaves beside CMD: unseen, with few rights, and gone when CMD is.

use crate::support::*;
use std::fs;

fn has_ended(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    !status.is_ok_and(|status| !status_field(&status, "State").starts_with('Z'))
}

#[test]
fn an_app_that_waits_for_all_its_children_ends() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "in", &[("key", "1")]);
    let run = sandbox.podprep("run --copy @/in:@/out perl -e");
    let run = run.arg("fork or exit; 1 while wait != -1; print 'ended'");
    run.succeeds().says("watching").prints("ended");
}

#[test]
fn it_has_its_own_session_holds_only_stderr_and_ends_with_cmd() {
    for signal in ["TERM", "KILL"] {
        let sandbox = Sandbox::new();
        Volume::new(&sandbox, "in", &[("key", "1")]);
        let run = sandbox.podprep("run --copy @/in:@/out sleep 600");
        let running = run.after("exec 7> @/inherited").spawn();
        let pid = running.until_it_says("exec").child_pid();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        assert_eq!(status_field(&status, "NSsid"), pid.to_string());
        // It may hold secrets, so only root can look at its descriptors.
        if let Ok(entries) = fs::read_dir(format!("/proc/{pid}/fd")) {
            let targets = entries.map(|entry| fs::read_link(entry.unwrap().path()).unwrap());
            let files =
                targets.filter(|target| target.is_absolute() && !target.starts_with("/dev/null"));
            assert_eq!(files.count(), 1);
        } else {
            assert_ne!(uid(), 0);
        }
        running.signal(signal);
        running.finish();
        eventually("the refresher ends", || has_ended(pid));
    }
}

#[test]
fn it_ends_if_the_exec_fails() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "in", &[("key", "1")]);
    // `output` returns only when every process has closed the pipe.
    let mut command = sandbox.podprep("run --copy @/in:@/out @/missing").command();
    assert_eq!(command.output().unwrap().status.code(), Some(127));
}

#[test]
#[ignore = "needs root: tests/all"]
fn it_keeps_no_right_that_it_can_do_without() {
    const DAC_READ_SEARCH: u64 = 1 << 2;
    // The source's owner and mode; then the real, effective and saved uid, and the capabilities.
    for ((source_uid, mode), uids, capabilities, said) in [
        (
            (0, 0o755),
            "1000 1000 1000",
            0,
            "uid 1000, with no capability",
        ),
        ((0, 0o700), "1000 0 1000", 0, "uid 0, with no capability"),
        (
            (7, 0o700),
            "1000 0 1000",
            DAC_READ_SEARCH,
            "uid 0, with CAP_DAC_READ_SEARCH",
        ),
    ] {
        let sandbox = Sandbox::new();
        let mut volume = Volume::new(&sandbox, "mount/in", &[("key", "1")]);
        sandbox.chown("mount", source_uid, 0).chmod("mount", mode);
        let run = sandbox.podprep("run --user 1000:1000 --copy @/mount/in:@/out sleep 600");
        let running = run.spawn();
        let pid = running
            .until_it_says(said)
            .until_it_says("exec")
            .child_pid();
        volume.rotate(&[("key", "2"), ("sub/key", "2")]);
        running.until_it_says("refreshed");
        assert_eq!(sandbox.attributes("out/..data/sub/key"), "400 1000:1000");

        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        assert!(status_field(&status, "Uid").starts_with(uids), "{status}");
        assert_eq!(
            status_field(&status, "CapPrm"),
            format!("{capabilities:016x}")
        );
        running.signal("KILL");
        running.finish().without_warning();
        eventually("the refresher ends", || has_ended(pid));
    }
}

#[test]
#[ignore = "needs qemu: tests/all"]
fn under_an_emulator_it_still_follows_and_says_that_cmd_will_see_it() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("key", "1")]);
    let emulated = |options| {
        // Not as podprep, since qemu itself cannot do with the tests' old kernel.
        let qemu = sandbox.program(&format!("qemu-{}-static", std::env::consts::ARCH));
        qemu.raw_arg(binary().as_ref())
            .words(options)
            .words("--copy @/in:@/out")
    };
    let running = emulated("run").words("sleep 600").spawn();
    running
        .until_it_says("warning[watch-degraded]")
        .until_it_says("--watch=false");
    volume.rotate(&[("key", "2")]);
    sandbox.until_it_holds("out/key", "2");
    emulated("run --watch=false")
        .arg("true")
        .succeeds()
        .without_warning();
}
