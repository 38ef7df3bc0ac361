//! `--seed` with few capabilities or none, and on mounts that refuse.

use crate::seed::image;
use crate::support::*;
use std::os::unix::fs::MetadataExt;

#[test]
#[ignore = "needs root: tests/all"]
fn a_random_uid_seeds_a_volumes_root_and_optional_passes_over_what_it_cannot_read() {
    let sandbox = image();
    sandbox
        .write("src/private/key", "k")
        .chmod("src/private", 0o700);
    sandbox
        .write("src/empty.log", "")
        .chmod("src/empty.log", 0o640)
        .chown("src/empty.log", 33, 4);
    sandbox
        .mkdir("vol", 0o777)
        .chown("vol", 0, 1337)
        .chmod("vol", 0o2777);
    let run = |words: &str| {
        sandbox
            .podprep(words)
            .by_user(1000610000, &[0, 1337])
            .output()
    };
    run("prepare --seed @/src:@/vol")
        .fails(66, "source-unreadable")
        .says("/src/private");
    run("prepare --seed @/src:@/vol:optional")
        .exits(0)
        .warns("seed-incomplete")
        .says("1 entry");
    run("check --seed @/src:@/vol:optional").exits(0);
    assert_eq!(sandbox.attributes("vol"), "2777 0:1337");
    assert_eq!(sandbox.attributes("vol/private"), "2700 1000610000:1337");
    assert_eq!(sandbox.attributes("vol/empty.log"), "640 1000610000:1337");
    assert_eq!(sandbox.attributes("vol/fixed/file"), "444 1000610000:1337");
    run("prepare --seed @/src/fixed:@/src/bin")
        .fails(73, "destination-unwritable")
        .says("fsGroup");
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_with_few_capabilities_hands_over_and_can_run_again() {
    for capabilities in ["chown", "chown,setuid,setgid"] {
        let sandbox = image();
        sandbox
            .write("src/private/key", "k")
            .chmod("src/private/key", 0o600);
        sandbox.chmod("src/private", 0o700).mkdir("vol", 0o755);
        let options = "--owner 999:999 --own @/vol:quick --seed @/src:@/vol:replace \
                       --seed @/src/app.conf:@/single/";
        let run = sandbox
            .podprep(&format!("prepare {options}"))
            .with_capabilities(capabilities);
        for _ in 0..2 {
            run.succeeds();
            sandbox.podprep(&format!("check {options}")).succeeds();
            assert_eq!(crate::own::owners(&sandbox, "vol"), "999:999");
            sandbox
                .program("rm @/vol/app.conf @/vol/fixed/file @/single/app.conf")
                .succeeds();
            sandbox.write("vol/private/key", "spoilt");
        }
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_full_or_read_only_volume_is_named_and_holds_no_part_of_a_file() {
    let sandbox = Sandbox::new();
    sandbox
        .write("src/large", vec![1; 1 << 20])
        .mkdir("vol", 0o755);
    let seed = |options: &str| {
        let script =
            format!("mount -t tmpfs -o {options} tmpfs @/vol; \"$@\" || ls -A @/vol; exit");
        sandbox
            .podprep("prepare --seed @/src:@/vol")
            .with_mounts(&script)
            .succeeds()
            .prints("")
    };
    seed("size=256k")
        .says("error[destination-full]")
        .says("/vol/large");
    seed("ro").says("error[destination-read-only]");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_file_that_is_mounted_in_the_source_is_copied_and_a_directory_is_not() {
    let sandbox = image();
    sandbox.write("secret/token", "t");
    sandbox
        .podprep("prepare --seed @/src:@/dst")
        .with_mounts("mount --bind @/secret @/src/bin; mount --bind @/secret/token @/src/app.conf")
        .succeeds()
        .says("/src/bin, another mount");
    assert!(sandbox.tree("dst/bin").is_empty() && sandbox.exists("dst/bin"));
    assert_eq!(sandbox.read("dst/app.conf"), "t");
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn on_a_share_that_refuses_chown_root_makes_the_copies_as_the_user() {
    let sandbox = image();
    sandbox.mkdir("server", 0o777);
    sandbox
        .podprep("prepare --user 999:999 --seed @/src:@/share/new --seed @/src/app.conf:@/share/")
        .with_share("--chown-deny --chgrp-deny")
        .succeeds();
    for name in [
        "new",
        "new/fixed",
        "new/fixed/file",
        "new/dangling",
        "app.conf",
    ] {
        assert_eq!(sandbox.stat(&format!("server/{name}")).uid(), 999, "{name}");
    }
}
