//! Real files, or the kubelet's layout in the destination.

use crate::support::*;
use std::fs;

const ON: &str = "--copy @/in:@/out:atomic";
const OFF: &str = "--copy @/in:@/out:atomic=false";

fn generation(sandbox: &Sandbox) -> String {
    fs::read_link(sandbox.path("out/..data"))
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned()
}

/// All that is in `out`, with G for the current generation's name.
fn layout(sandbox: &Sandbox) -> Vec<String> {
    let generation = generation(sandbox);
    sandbox
        .tree("out")
        .iter()
        .map(|name| name.replace(&generation, "G"))
        .collect()
}

fn prepare(sandbox: &Sandbox, options: &str) -> Outcome {
    sandbox
        .podprep("prepare")
        .words(options)
        .succeeds()
        .without_warning()
}

#[test]
fn keys_are_links_into_one_generation_which_a_rerun_keeps() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "in", &[("key", "k"), ("sub/deep/key", "s")]);
    prepare(&sandbox, ON);
    let expected = [
        "..data@",
        "G/",
        "G/key",
        "G/sub/",
        "G/sub/deep/",
        "G/sub/deep/key",
        "key@",
        "sub/",
        "sub/deep/",
        "sub/deep/key@",
    ];
    assert_eq!(layout(&sandbox), expected);
    assert_eq!(
        sandbox.read("out/key") + &sandbox.read("out/sub/deep/key"),
        "ks"
    );
    assert_eq!(
        [sandbox.mode("out/..data/key"), sandbox.mode("out/sub")],
        [0o400, 0o700]
    );
    let first = generation(&sandbox);
    prepare(&sandbox, ON).says("(0 written)");
    assert_eq!(generation(&sandbox), first);
}

#[test]
fn keys_leave_and_change_type_across_a_restart_and_the_apps_files_stay() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("a", "1"), ("b/c", "1"), ("gone", "1")]);
    prepare(&sandbox, ON);
    sandbox
        .write("out/mine", "m")
        .link("out/my-link", "..data/a");
    volume.rotate(&[("a/b", "2"), ("b", "2")]);
    prepare(&sandbox, ON);
    assert_eq!(
        layout(&sandbox),
        [
            "..data@", "G/", "G/a/", "G/a/b", "G/b", "a/", "a/b@", "b@", "mine", "my-link@"
        ]
    );
    volume.rotate(&[("b", "2")]);
    prepare(&sandbox, ON);
    assert_eq!(
        layout(&sandbox),
        ["..data@", "G/", "G/b", "b@", "mine", "my-link@"]
    );
}

#[test]
fn it_can_be_turned_on_and_off_and_check_tells_which_is_there() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(
        &sandbox,
        "in",
        &[("key", "1"), ("sub/key", "1"), ("z", "1")],
    );
    let check = |options| sandbox.podprep("check").words(options).output().code;
    prepare(&sandbox, OFF);
    sandbox.write("out/mine", "m");
    assert_eq!([check(ON), check(OFF)], [1, 0]);
    prepare(&sandbox, ON);
    assert_eq!(
        layout(&sandbox),
        [
            "..data@",
            "G/",
            "G/key",
            "G/sub/",
            "G/sub/key",
            "G/z",
            "key@",
            "mine",
            "sub/",
            "sub/key@",
            "z@"
        ]
    );
    assert_eq!([check(ON), check(OFF)], [0, 1]);
    volume.rotate(&[("key", "1"), ("sub/key", "1")]);
    sandbox
        .podprep("check")
        .words(ON)
        .output()
        .exits(1)
        .says("a key that the source lacks");
    prepare(&sandbox, OFF);
    assert_eq!(sandbox.tree("out"), ["key", "mine", "sub/", "sub/key"]);
    assert_eq!([check(ON), check(OFF)], [1, 0]);
}

#[test]
fn check_finds_a_stale_key_and_a_missing_link() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("key", "1")]);
    let check = sandbox.podprep("check").words(ON);
    prepare(&sandbox, ON);
    volume.rotate(&[("key", "2")]);
    check.output().exits(1).says("content differs");
    prepare(&sandbox, ON);
    fs::remove_file(sandbox.path("out/key")).unwrap();
    check.output().exits(1).says("it does not exist");
    prepare(&sandbox, ON);
    check.succeeds();
}

#[test]
fn a_file_of_the_apps_with_the_keys_own_mode_stays_in_a_directory_of_keys() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/sub/key", "k")
        .mkdir("out", 0o700)
        .mkdir("out/sub", 0o700);
    sandbox
        .write("out/sub/data.db", "rows")
        .chmod("out/sub/data.db", 0o600);
    for options in [ON, OFF, ON] {
        prepare(&sandbox, &format!("--mode 0600 {options}"));
        assert_eq!(sandbox.keys("out"), ["sub/", "sub/data.db", "sub/key"]);
        assert_eq!(sandbox.read("out/sub/data.db"), "rows");
    }
}

#[test]
fn what_is_followed_is_linked_and_a_later_copy_keeps_the_layout_that_it_finds() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("key", "1")]);
    sandbox.write("plain/key", "p");
    for (command, destination, is_linked) in [
        ("prepare --copy @/in:@/a", "a/key", false),
        ("run --watch=false --copy @/in:@/b true", "b/key", false),
        ("run --copy @/plain:@/c true", "c/key", false),
        ("run --copy @/in/key:@/d/ true", "d/key", false),
        ("run --copy @/in:@/e:atomic=false true", "e/key", false),
        ("run --copy @/in:@/out true", "out/key", true),
        ("run --watch --copy @/plain:@/f true", "f/key", true),
    ] {
        sandbox.podprep(command).succeeds().without_warning();
        assert_eq!(
            sandbox.stat(destination).is_symlink(),
            is_linked,
            "{command}"
        );
    }
    volume.rotate(&[("key", "2")]);
    prepare(&sandbox, "--copy @/in:@/out");
    assert_eq!(layout(&sandbox), ["..data@", "G/", "G/key", "key@"]);
    assert_eq!(sandbox.read("out/key"), "2");
}

#[test]
fn two_copies_form_one_set_and_other_files_stay_beside_it() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a", "a")
        .write("more/b", "b")
        .write("c", "c");
    prepare(
        &sandbox,
        &format!("{ON} --copy @/more:@/out:atomic --copy @/c:@/out/c"),
    );
    prepare(&sandbox, "--copy @/c:@/out/");
    assert_eq!(
        layout(&sandbox),
        ["..data@", "G/", "G/a", "G/b", "a@", "b@", "c"]
    );
}

#[test]
fn what_the_layout_cannot_hold_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in/sub/a", "a").write("key", "k");
    let run = |options| sandbox.podprep("prepare").words(options);
    run("--copy @/key:@/out/:atomic")
        .fails(2, "usage")
        .says("one file");
    run("--template @/key:@/out:atomic").fails(2, "usage");
    run("--copy @/key:@/out/..podprep-0.record").fails(2, "destination-conflict");
    run(ON)
        .words("--copy @/key:@/out/sub/a")
        .fails(2, "destination-conflict");
    assert!(!sandbox.exists("out"));
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_app_can_follow_roots_links_in_a_sticky_volume_and_root_can_check_them() {
    for capabilities in ["chown", "chown,setuid"] {
        let sandbox = Sandbox::new();
        sandbox.write("in/sub/key", "k").mkdir("out", 0o1777);
        let run = |command| {
            sandbox
                .podprep(command)
                .words(ON)
                .words("--owner 1000:1000")
                .with_capabilities(capabilities)
        };
        run("prepare").succeeds();
        run("prepare").succeeds().without_warning();
        assert_eq!(
            layout(&sandbox),
            ["..data@", "G/", "G/sub/", "G/sub/key", "sub/", "sub/key@"]
        );
        assert_eq!(sandbox.attributes("out/sub/key"), "777 1000:1000");
        sandbox
            .program("cat @/out/sub/key")
            .by_user(1000, &[1000])
            .succeeds()
            .prints("k");
        assert_eq!(
            run("check").output().code == 0,
            capabilities.contains("setuid")
        );
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn another_uids_directory_is_not_emptied_for_having_a_generations_name() {
    for name in ["..podprep-abcdefgh", "..podprep-1000-abcdefgh"] {
        let sandbox = Sandbox::new();
        let data = format!("out/{name}/data");
        sandbox.write("in/key", "k").write(&data, "root's");
        sandbox.chown("out", 1000, 1000);
        let run = sandbox.podprep("prepare --owner 1000").words(ON);
        run.succeeds().warns("key-not-removed");
        assert_eq!(sandbox.read(&data), "root's");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn two_owners_share_a_destination() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a/one", "1")
        .write("b/two", "2")
        .mkdir("out", 0o1777);
    for _ in 0..2 {
        prepare(&sandbox, "--copy @/a:@/out:atomic,owner=1000");
        prepare(&sandbox, "--copy @/b:@/out:atomic,owner=2000");
    }
    for (uid, name, content) in [(1000, "one", "1"), (2000, "two", "2")] {
        let cat = sandbox.program(&format!("cat @/out/{name}"));
        cat.by_user(uid, &[uid]).succeeds().prints(content);
    }
}
