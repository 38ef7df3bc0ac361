//! `--own` with few capabilities or none, and on file systems that refuse.

use crate::own::{filled_by_root, owners};
use crate::support::*;

#[test]
#[ignore = "needs root: tests/all"]
fn chown_alone_does_the_first_run_and_then_names_what_it_lacks() {
    let sandbox = filled_by_root();
    let run = |command: &str, options: &str| {
        let words = format!("{command} --own @/data:owner=999:999,{options}");
        sandbox.podprep(&words).with_capabilities("chown").output()
    };
    run("prepare", "mode=0640").exits(0);
    assert_eq!(sandbox.attributes("data/base/1/table"), "640 999:999");
    run("prepare", "")
        .fails(73, "owner-refused")
        .says("DAC_READ_SEARCH")
        .says("/data/base");
    assert_eq!(owners(&sandbox, "data"), "999:999");
    run("check", "").exits(0).says("unverifiable");
    run("prepare", "quick").exits(0);
    sandbox
        .podprep("prepare --own @/data/base/1:owner=999")
        .with_capabilities("chown")
        .fails(73, "owner-refused")
        .says("DAC_READ_SEARCH");
}

#[test]
#[ignore = "needs root: tests/all"]
fn private_directories_of_several_owners_are_entered() {
    for capabilities in ["chown,setuid,setgid", "chown,dac_read_search"] {
        let sandbox = filled_by_root();
        for number in 0..300 {
            sandbox.write(&format!("data/base/1/{}/{number}", number % 7), "");
        }
        sandbox.program("chmod -R go= @/data").succeeds();
        sandbox
            .chown("data", 5, 5)
            .chown("data/base", 6, 6)
            .chown("data/base/1/3", 999, 0);
        sandbox
            .podprep("run --user 999:999 --own @/data -- id -u")
            .with_capabilities(&format!("{capabilities},setuid,setgid"))
            .succeeds()
            .prints("999\n");
        assert_eq!(owners(&sandbox, "data"), "999:999");
        sandbox
            .podprep("prepare --own @/data:owner=7:7")
            .with_capabilities(capabilities)
            .succeeds();
        assert_eq!(owners(&sandbox, "data"), "7:7");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_missing_capability_is_named() {
    let sandbox = filled_by_root();
    let own = |options: &str, capabilities: &str| {
        let words = format!("prepare --own @/data/top:owner=999,{options}");
        sandbox
            .podprep(&words)
            .with_capabilities(capabilities)
            .output()
    };
    own("", "")
        .fails(73, "owner-refused")
        .says("lacks CAP_CHOWN");
    own("", "chown").exits(0);
    own("mode=0600", "chown")
        .fails(73, "owner-refused")
        .says("FOWNER");
    own("mode=0600", "setuid").exits(0);
    own("mode=0640", "fowner").exits(0);
    assert_eq!(sandbox.attributes("data/top"), "640 999:0");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_random_uid_repairs_its_own_modes_and_is_warned_of_the_rest() {
    let sandbox = filled_by_root();
    let run = |words: &str| {
        let words = format!("{words} --own @/data:mode=0600");
        sandbox
            .podprep(&words)
            .by_user(1000610000, &[0, 1337])
            .output()
    };
    run("prepare")
        .fails(73, "owner-refused")
        .says("drwxr-xr-x 0:0")
        .says("fsGroup");
    run("check").exits(1);

    sandbox.chown("data", 0, 1337).chmod("data", 0o2775);
    sandbox
        .write("data/mine", "")
        .chown("data/mine", 1000610000, 1337)
        .chmod("data/mine", 0o660);
    sandbox
        .write("data/shared", "")
        .chown("data/shared", 0, 1337)
        .chmod("data/shared", 0o660);
    run("check").exits(1).says("/data/mine");
    let outcome = run("prepare").exits(0).warns("entries-unwritable");
    outcome
        .says("cannot write 2 entries")
        .says("for example, ")
        .says("1 changed");
    assert_eq!(
        [sandbox.mode("data/mine"), sandbox.mode("data/shared")],
        [0o600, 0o660]
    );
    run("check").exits(0).says("[entries-unwritable]");
    run("prepare --deny entries-unwritable").fails(73, "entries-unwritable");
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn a_share_that_refuses_or_ignores_chown_passes_if_the_user_can_write_it() {
    for policy in ["--chown-deny", "--chown-ignore"] {
        let sandbox = Sandbox::new();
        sandbox.write("server/file", "").chmod("server/file", 0o666);
        let own = || {
            sandbox
                .podprep("prepare --user 999 --own @/share")
                .with_share(policy)
                .output()
        };
        own()
            .fails(73, "owner-refused")
            .says("the file system refuses or ignores chown");
        sandbox.chmod("server", 0o777);
        own()
            .exits(0)
            .says("can write it all the same")
            .without_warning();
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_read_only_volume_is_named() {
    let sandbox = filled_by_root();
    sandbox
        .podprep("prepare --own @/data:owner=999")
        .with_mounts("mount --bind -o ro @/data @/data")
        .fails(73, "destination-read-only");
}
