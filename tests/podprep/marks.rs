//! A directory that a killed run had borrowed is restored, and no other directory ever changes.

use crate::support::*;

const STAGE: &str = "prepare --owner 1000:1000 --copy @/src:@/shared/app/creds";

#[test]
#[ignore = "needs root: tests/all"]
fn a_shared_directory_that_only_looks_borrowed_is_not_given_away() {
    let sandbox = Sandbox::new();
    sandbox
        .write("src/key", "k")
        .mkdir("shared", 0o755)
        .chown("shared", 0, 65535);
    for run in [
        sandbox.podprep(STAGE),
        sandbox.podprep(STAGE).with_capabilities("chown"),
    ] {
        run.succeeds().without_warning();
        assert_eq!(sandbox.attributes("shared"), "755 0:65535");
    }
    assert_eq!(sandbox.attributes("shared/app/creds/key"), "400 1000:1000");
}

#[test]
fn a_sticky_private_directory_above_a_destination_keeps_its_mode() {
    let sandbox = Sandbox::new();
    sandbox.write("src/key", "k").mkdir("shared", 0o1700);
    for options in ["--copy @/src:@/shared/creds", "--mkdir @/shared/made"] {
        sandbox
            .podprep("prepare --dir-mode 0500")
            .words(options)
            .succeeds()
            .without_warning();
        assert_eq!(sandbox.mode("shared"), 0o1700);
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn an_old_mark_above_the_destination_that_blocks_the_owner_is_named_and_left() {
    let sandbox = Sandbox::new();
    sandbox.write("src/key", "k").mkdir("shared", 0o755);
    for taken in ["shared/app", "shared/app/creds"] {
        sandbox.mkdir(taken, 0o1700).chown(taken, 0, 65535);
    }
    let run = sandbox.podprep(STAGE).words("--dir-mode 0500");
    let outcome = run.with_capabilities("chown").fails(73, "loan-suspected");
    outcome
        .says("restored ")
        .says("/shared/app is drwx-----T 0:65535");
    assert_eq!(sandbox.attributes("shared/app"), "1700 0:65535");
    assert_eq!(sandbox.attributes("shared/app/creds"), "500 1000:1000");
}

#[test]
#[ignore = "needs root: tests/all"]
fn where_the_mark_cannot_be_made_the_missing_capability_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("src/key", "k");
    let run = |capabilities| {
        // The ids of a pod with `hostUsers: false`.
        let run = sandbox.podprep(STAGE).under("unshare --user");
        let run =
            run.after("echo $$ > @/pid; until grep -q . /proc/self/gid_map; do sleep 0.01; done");
        let running = run.with_capabilities(capabilities).spawn();
        sandbox.until_it_holds("pid", &format!("{}\n", running.pid()));
        for map in ["uid_map", "gid_map"] {
            std::fs::write(format!("/proc/{}/{map}", running.pid()), "0 0 65536").unwrap();
        }
        running.finish()
    };
    run("chown")
        .fails(73, "destination-unwritable")
        .says("DAC_OVERRIDE");
    run("chown,dac_override").exits(0).without_warning();
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn a_directory_above_a_destination_is_restored_after_a_kill() {
    for (mode, dir_mode) in [(0o755, "0700"), (0o500, "0500")] {
        let sandbox = Sandbox::new();
        sandbox
            .write("src/key", "k")
            .mkdir("shared", mode)
            .chown("shared", 1000, 1000);
        let run = || {
            sandbox
                .podprep(STAGE)
                .arg("--dir-mode")
                .arg(dir_mode)
                .with_capabilities("chown")
        };
        run()
            .under("strace -o /dev/null --inject=mkdirat:signal=KILL")
            .output()
            .exits(-9);
        assert!(
            sandbox.attributes("shared").contains(" 0:"),
            "it was not borrowed"
        );
        run().succeeds().without_warning();
        assert_eq!(sandbox.attributes("shared"), format!("{mode:o} 1000:1000"));
    }
}
