//! `--mkdir` of a directory that exists, and the system's directories under every option.

use crate::support::*;

#[test]
#[ignore = "needs root: tests/all"]
fn a_directory_that_exists_changes_only_as_far_as_it_must_and_that_is_logged() {
    for (options, mode, wanted) in [
        ("--user 999:999 --mkdir @/data", 0o2775, "2775 999:999"),
        ("--user 999 --mkdir @/data", 0o2775, "2775 999:5678"),
        ("--user 999:5678 --mkdir @/data", 0o2775, "2775 1234:5678"),
        ("--user 999 --mkdir @/data", 0o777, "777 1234:5678"),
        ("--user 999 --mkdir @/data:owner=999", 0o777, "777 999:5678"),
        ("--user 999 --mkdir @/data:mode=0700", 0o777, "700 999:5678"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .mkdir("data", 0o700)
            .chown("data", 1234, 5678)
            .chmod("data", mode);
        let changes = sandbox.attributes("data") != wanted;
        let check = sandbox.podprep("check").words(options);
        assert_eq!(check.output().code == 1, changes, "{options}");
        let outcome = sandbox.podprep("prepare").words(options).succeeds();
        assert_eq!(sandbox.attributes("data"), wanted, "{options}");
        assert_eq!(outcome.stderr.contains("changed "), changes, "{options}");
        check.succeeds();
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_member_of_its_group_passes_as_with_mkdir_p() {
    let sandbox = Sandbox::new();
    sandbox
        .mkdir("data", 0o700)
        .chown("data", 0, 2000)
        .chmod("data", 0o2775);
    let run = |groups| {
        sandbox
            .podprep("prepare --mkdir @/data")
            .by_user(1000, groups)
    };
    run(&[1000, 2000]).succeeds().without_warning();
    run(&[1000]).fails(73, "owner-refused");
}

/// /home is a directory of the test's here.
#[test]
#[ignore = "needs root: tests/all"]
fn no_option_gives_away_a_directory_of_the_system() {
    let sandbox = Sandbox::new();
    sandbox
        .mkdir("home", 0o755)
        .write("skel/file", "")
        .chmod("skel", 0o700);
    let run = |options| {
        let run = sandbox.podprep("prepare").words(options).reachable_by_all();
        run.with_mounts("mount --bind @/home /home")
    };
    for options in [
        "--owner 1000 --mkdir /home",
        "--user 1000 --mkdir @/home",
        "--mkdir /home:mode=0777",
    ] {
        run(options).fails(2, "usage").says("it is /home");
    }
    for options in [
        "--mkdir /home",
        "--owner 1000 --seed @/skel:/home:replace",
        "--owner 1000 --copy @/skel:/home",
    ] {
        run(options).succeeds();
    }
    assert_eq!(sandbox.attributes("home"), "755 0:0");
}
