//! `--copy`, its options, and kubelet volumes.

use crate::support::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

#[test]
fn each_key_is_copied_once_as_a_regular_file() {
    let sandbox = Sandbox::new();
    Volume::new(
        &sandbox,
        "secret",
        &[(".pgpass", "dot"), ("a/b/c", "nested"), ("empty", "")],
    );
    sandbox
        .podprep("prepare --copy @/secret:@/out")
        .succeeds()
        .without_warning()
        .prints("");
    assert_eq!(
        sandbox.tree("out"),
        [".pgpass", "a/", "a/b/", "a/b/c", "empty"]
    );
    assert_eq!(
        [sandbox.read("out/.pgpass"), sandbox.read("out/a/b/c")],
        ["dot", "nested"]
    );
    assert_eq!(
        sandbox.attributes("out/a/b/c"),
        format!("400 {}:{}", uid(), gid())
    );
    assert_eq!(
        [sandbox.mode("out"), sandbox.mode("out/a/b")],
        [0o700, 0o700]
    );
}

#[test]
fn bytes_and_names_are_kept_exactly() {
    let sandbox = Sandbox::new();
    let content: Vec<u8> = b"\xef\xbb\xbf\r\n"
        .iter()
        .copied()
        .chain((0..100_000u32).map(|n| (n % 251) as u8))
        .collect();
    let name = OsStr::from_bytes(b"not \xff utf-8\n");
    sandbox.mkdir("in", 0o755);
    std::fs::write(sandbox.path("in").join(name), &content).unwrap();
    sandbox
        .podprep("prepare -v --copy @/in:@/out")
        .succeeds()
        .says("not \\xff utf-8\\n");
    assert_eq!(
        std::fs::read(sandbox.path("out").join(name)).unwrap(),
        content
    );
}

#[test]
fn a_volume_in_mid_rotation_is_read_as_its_new_generation() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "secret", &[("kept", "old"), ("gone", "old")])
        .switch(&[("kept", "new"), ("added", "new")]);
    sandbox
        .podprep("prepare --copy @/secret:@/out --copy @/secret/added:@/one")
        .succeeds();
    assert_eq!(sandbox.tree("out"), ["added", "kept"]);
    assert_eq!(
        [sandbox.read("out/kept"), sandbox.read("one")],
        ["new", "new"]
    );
}

#[test]
fn volumes_below_the_source_are_volumes_too() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "mnt/one", &[("key", "1")]);
    Volume::new(&sandbox, "mnt/one/mounted-inside", &[("key", "2")]);
    sandbox.podprep("prepare --copy @/mnt:@/out").succeeds();
    assert_eq!(
        sandbox.tree("out"),
        [
            "one/",
            "one/key",
            "one/mounted-inside/",
            "one/mounted-inside/key"
        ]
    );
}

#[test]
fn a_file_goes_to_the_destination_or_into_it() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "secret", &[("key", "k")]);
    sandbox.mkdir("out/existing", 0o755);
    sandbox.podprep("prepare --copy @/secret/key:@/out/renamed --copy @/secret/key:@/out/new/ --copy @/secret/key:@/out/existing").succeeds();
    assert_eq!(
        sandbox.tree("out"),
        ["existing/", "existing/key", "new/", "new/key", "renamed"]
    );
    assert_eq!(sandbox.mode("out/existing"), 0o755);
}

#[test]
fn relative_paths_start_at_the_cwd() {
    let sandbox = Sandbox::new();
    sandbox.write("work/in/key", "k");
    sandbox
        .podprep("prepare --copy ./in:../out --copy in/key:here")
        .cwd("work")
        .succeeds();
    assert_eq!(
        [sandbox.read("out/key"), sandbox.read("work/here")],
        ["k", "k"]
    );
}

#[test]
fn a_glob_beats_every_plain_mode_and_the_last_match_wins() {
    let sandbox = Sandbox::new();
    Volume::new(
        &sandbox,
        "in",
        &[
            ("id", "k"),
            ("id.pub", "k"),
            ("sub/id.pub", "k"),
            ("sub/other", "k"),
        ],
    );
    sandbox
        .podprep("prepare --mode *.pub=0444 --mode sub/*=0o440 --mode @/b/sub/oth?r=640 --mode 600 --dir-mode 0750")
        .words("--copy @/in:@/a --copy @/in:@/b:mode=0500,dir-mode=0711")
        .succeeds();
    let modes = |root: &str| {
        ["", "id", "id.pub", "sub/id.pub", "sub/other"]
            .map(|name| sandbox.mode(&format!("{root}/{name}")))
    };
    assert_eq!(modes("a"), [0o750, 0o600, 0o444, 0o440, 0o440]);
    assert_eq!(modes("b"), [0o711, 0o500, 0o444, 0o440, 0o640]);
}

#[test]
fn the_umask_plays_no_part() {
    let sandbox = Sandbox::new();
    sandbox.write("in/sub/key", "k");
    sandbox
        .podprep("prepare --copy @/in:@/out --mode 0644 --dir-mode 0755 --mkdir @/made")
        .after("umask 777")
        .succeeds();
    assert_eq!(
        ["out/sub/key", "out/sub", "made"].map(|name| sandbox.mode(name)),
        [0o644, 0o755, 0o755]
    );
}

#[test]
fn include_and_exclude_choose_the_files() {
    let sandbox = Sandbox::new();
    Volume::new(
        &sandbox,
        "in",
        &[
            ("a.crt", "k"),
            ("a.key", "k"),
            ("old/b.crt", "k"),
            ("new/c.crt", "k"),
            ("docs/x", "k"),
        ],
    );
    sandbox
        .podprep("prepare --copy @/in:@/out:include=*.crt,include=a.k?y,exclude=old")
        .succeeds();
    assert_eq!(sandbox.tree("out"), ["a.crt", "a.key", "new/", "new/c.crt"]);
    sandbox
        .podprep("prepare --copy @/in:@/out:include=*.pem")
        .fails(66, "source-empty")
        .says("include=");
}

#[test]
fn an_optional_source_may_be_missing_or_empty() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "empty", &[]);
    sandbox
        .podprep("prepare --copy @/missing:@/out/a:optional --copy @/empty:@/out/b:optional")
        .succeeds();
    assert_eq!(sandbox.tree("out"), ["b/"]);
}

#[test]
fn a_link_may_leave_the_source_only_with_follow() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/key", "inside")
        .link("in/alias", "key")
        .write("elsewhere", "outside")
        .link("in/out", "../elsewhere");
    sandbox
        .podprep("prepare --copy @/in:@/out")
        .fails(65, "source-escapes")
        .says("follow");
    sandbox
        .podprep("prepare --copy @/in:@/out:follow")
        .succeeds();
    assert_eq!(sandbox.tree("out"), ["alias", "key", "out"]);
    assert_eq!(
        [sandbox.read("out/alias"), sandbox.read("out/out")],
        ["inside", "outside"]
    );
}

#[test]
fn a_rerun_keeps_what_is_right_and_repairs_the_rest() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(
        &sandbox,
        "in",
        &[("right", "same"), ("widened", "same"), ("rotated", "old")],
    );
    let run = sandbox.podprep("prepare --copy @/in:@/out");
    run.succeeds();
    let untouched = || {
        (
            sandbox.stat("out/right").ino(),
            sandbox.stat("out/right").ctime_nsec(),
        )
    };
    let before = untouched();
    sandbox
        .chmod("out/widened", 0o660)
        .write("out/known_hosts", "the app's");
    volume.rotate(&[("right", "same"), ("widened", "same"), ("rotated", "new")]);

    run.succeeds().says("3 files (2 written)");
    assert_eq!(untouched(), before);
    assert_eq!(
        (sandbox.mode("out/widened"), sandbox.read("out/rotated")),
        (0o400, "new".to_owned())
    );
    assert_eq!(
        sandbox.tree("out"),
        ["known_hosts", "right", "rotated", "widened"]
    );
}

#[test]
fn a_read_only_directory_mode_survives_a_rerun() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("sub/key", "old")]);
    let run = sandbox.podprep("prepare --copy @/in:@/out --dir-mode 0500");
    run.succeeds();
    volume.rotate(&[("sub/key", "new"), ("other/key", "new")]);
    run.succeeds();
    assert_eq!(
        sandbox.tree("out"),
        ["other/", "other/key", "sub/", "sub/key"]
    );
    assert_eq!(
        ["out", "out/sub", "out/other"].map(|name| sandbox.mode(name)),
        [0o500; 3]
    );
    assert_eq!(sandbox.read("out/sub/key"), "new");
}

#[test]
fn a_killed_runs_leftovers_are_cleared_and_a_living_runs_are_not() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/key", "k")
        .write("out/.podprep-tmp-deaddead/1", "k")
        .write("out/.podprep-tmp-livelive/1", "k");
    let living = std::fs::File::open(sandbox.path("out/.podprep-tmp-livelive")).unwrap();
    living.lock().unwrap();
    sandbox.podprep("prepare --copy @/in:@/out").succeeds();
    assert_eq!(
        sandbox.tree("out"),
        [".podprep-tmp-livelive/", ".podprep-tmp-livelive/1", "key"]
    );
}

#[test]
fn mkdir_sets_a_written_mode_even_of_a_directory_that_existed() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("old", 0o777).mkdir("closed", 0o000);
    sandbox
        .podprep(
            "prepare --mkdir @/old:mode=0700 --mkdir @/closed:mode=0700 --mkdir @/new/leaf:mode=1770,dir-mode=0755",
        )
        .succeeds();
    assert_eq!(
        ["old", "closed", "new", "new/leaf"].map(|name| sandbox.mode(name)),
        [0o700, 0o700, 0o755, 0o1770]
    );
}

#[test]
fn a_directory_in_the_home_stays_writable_for_known_hosts() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "ssh", &[("id", "k")]);
    let script = "echo host >> ~/.ssh/known_hosts && chmod 400 ~/.ssh/id";
    sandbox
        .podprep("run --home @/home --mkdir ~/cache --copy @/ssh:~/.ssh")
        .sh(script)
        .succeeds();
    assert_eq!(sandbox.keys("home/.ssh"), ["id", "known_hosts"]);
    assert!(sandbox.exists("home/cache"));
    assert_eq!(sandbox.mode("home/.ssh"), 0o700);
}

#[test]
fn a_pattern_that_no_shell_expanded_is_refused_with_the_form_that_works() {
    let sandbox = Sandbox::new();
    sandbox.write("in/tls.key", "k");
    for (option, fix) in [
        ("--copy @/in/*:@/out", "drop the /*"),
        ("--copy @/in/*:@/out:optional", "drop the /*"),
        ("--seed @/in/*:@/out", "drop the /*"),
        ("--copy @/in/*.key:@/out", "include=*.key"),
    ] {
        let run = sandbox.podprep("prepare").words(option);
        run.fails(66, "source-missing")
            .says(fix)
            .never_says("optional");
    }
}
