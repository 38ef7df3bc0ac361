//! Exit 0 means that the owner can use the result.

use crate::support::*;

fn reads(sandbox: &Sandbox, uid: u32, name: &str) -> bool {
    let cat = sandbox.program(&format!("cat @/{name}"));
    cat.by_user(uid, &[uid]).output().code == 0
}

#[test]
#[ignore = "needs root: tests/all"]
fn two_owners_can_both_pass_a_directory_that_is_made_for_them() {
    for capabilities in ["chown", "chown,setuid,setgid", "chown,dac_override"] {
        let sandbox = Sandbox::new();
        let run = sandbox.write("s/key", "k").podprep("prepare");
        let run = run.words("--copy @/s:@/n/a:owner=1000 --copy @/s:@/n/b:owner=2000");
        run.with_capabilities(capabilities)
            .succeeds()
            .without_warning();
        assert!(reads(&sandbox, 1000, "n/a/key") && reads(&sandbox, 2000, "n/b/key"));
        assert!(!reads(&sandbox, 1000, "n/b/key"));
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_closed_directory_on_the_way_is_named_by_prepare_run_and_check() {
    // With CHOWN alone podprep cannot ask the kernel, and judges by owner and mode.
    for capabilities in ["chown", "chown,setuid,setgid"] {
        let sandbox = Sandbox::new();
        sandbox.write("s/key", "k").mkdir("closed", 0o750);
        let run = |command: &str| {
            let options = command.replace("OPTIONS", "--owner 1000:1000 --copy @/s:@/closed/d");
            sandbox.podprep(&options).with_capabilities(capabilities)
        };
        for command in ["prepare OPTIONS", "run OPTIONS true"] {
            let outcome = run(command).fails(73, "destination-unusable");
            outcome.says("/closed is drwxr-x--- 0:0");
        }
        let check = sandbox.podprep("check --owner 1000:1000 --copy @/s:@/closed/d");
        check.output().exits(1).says("destination-unusable");
        assert!(!reads(&sandbox, 1000, "closed/d/key"));

        sandbox.chown("closed", 0, 1000);
        run("prepare OPTIONS").succeeds().without_warning();
        check.succeeds();
        assert!(reads(&sandbox, 1000, "closed/d/key"));
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn prepare_looks_no_higher_than_the_mount_which_the_app_may_have_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox
        .write("s/key", "k")
        .mkdir("closed", 0o700)
        .mkdir("closed/volume", 0o755);
    let run = |command| {
        let run = sandbox.podprep(command);
        run.with_mounts("mount -t tmpfs tmpfs @/closed/volume")
    };
    run("prepare --user 1000 --copy @/s:@/closed/volume/d")
        .succeeds()
        .without_warning();
    run("run --user 1000 --copy @/s:@/closed/volume/d true").fails(73, "destination-unusable");
}

#[test]
fn a_mode_that_forbids_reading_is_no_fault() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("s/key", "k")
        .podprep("prepare --copy @/s:@/d:mode=0040");
    run.succeeds().without_warning();
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_group_is_the_one_written_or_the_setgid_directorys_or_the_accounts() {
    for (owner, parent_mode, group) in [
        ("app:7", 0o2777, 7),
        ("app", 0o2777, 2000),
        ("app", 0o777, 999),
        ("4242", 0o777, 0),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("s/key", "k")
            .mkdir("v", 0o777)
            .chown("v", 0, 2000)
            .chmod("v", parent_mode);
        sandbox
            .write("v/own/file", "")
            .chown("v/own", 0, inherited_group(parent_mode));
        sandbox
            .chown("v/own/file", 0, inherited_group(parent_mode))
            .chmod("v/own", parent_mode);
        let run = sandbox.podprep("prepare --owner").arg(owner);
        let run =
            run.words("--copy @/s:@/v/copy --seed @/s:@/v/seed --mkdir @/v/made --own @/v/own");
        run.with_accounts("app:x:999:999::/:\n", "").succeeds();
        for name in [
            "copy", "copy/key", "seed", "seed/key", "made", "own", "own/file",
        ] {
            let attributes = sandbox.attributes(&format!("v/{name}"));
            assert!(
                attributes.ends_with(&format!(":{group}")),
                "{owner} {name}: {attributes}"
            );
        }
    }
}

/// The group that root's files get in a directory of the group 2000 with this mode.
fn inherited_group(parent_mode: u32) -> u32 {
    if parent_mode & 0o2000 == 0 { 0 } else { 2000 }
}
