//! `run` follows a kubelet volume unasked.

use crate::support::*;
use std::time::Duration;

fn app(sandbox: &Sandbox, options: &str) -> Running {
    let run = sandbox.podprep("run").words(options);
    let running = run.sh("echo $$; exec sleep 600").spawn();
    running.until_it_says(&format!("{}\n", running.pid()));
    running
}

#[test]
fn cmd_keeps_podpreps_pid_and_sees_new_keys_and_none_that_has_left() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("key", "1"), ("revoked", "1")]);
    let running = app(&sandbox, "--copy @/in:@/out");
    volume.rotate(&[("key", "2"), ("sub/new", "2")]);
    running.until_it_says("refreshed");
    assert_eq!(sandbox.keys("out"), ["key", "sub/", "sub/new"]);
    assert_eq!(sandbox.read("out/key"), "2");
    volume.rotate(&[]);
    eventually("the last key goes too", || sandbox.keys("out").is_empty());
    volume.rotate(&[("key", "3")]);
    sandbox.until_it_holds("out/key", "3");
    assert!(!running.stderr().contains("warning"));
}

#[test]
fn plain_files_and_watch_false_are_copied_once_and_leave_no_process() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(sandbox.write("plain/key", "1"), "in", &[("key", "1")]);
    let once = [
        app(&sandbox, "--copy @/plain:@/a"),
        app(&sandbox, "--watch=false --copy @/in:@/b"),
    ];
    for running in &once {
        let children = format!("/proc/{0}/task/{0}/children", running.pid());
        assert_eq!(sandbox.read(&children), "");
    }
    let _mixed = app(&sandbox, "--copy @/plain:@/c --copy @/in:@/d");
    sandbox.write("plain/key", "2");
    for content in ["2", "3", "4"] {
        volume.rotate(&[("key", content)]);
        sandbox.until_it_holds("d/key", content);
    }
    assert_eq!(
        ["a/key", "b/key", "c/key"].map(|name| sandbox.read(name)),
        ["1"; 3]
    );
}

#[test]
fn single_and_composed_files_follow_and_go_with_a_part_that_they_need() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("a", "1"), ("b", "1")]);
    sandbox.write("template", "<${file:in/b}>");
    let _running = app(
        &sandbox,
        "--copy @/in/b:@/out/one --template @/template:@/out/filled \
         --concat @/in/a,@/in/b:@/out/named --concat @/in:@/out/all",
    );
    volume.rotate(&[("a", "2"), ("b", "3")]);
    for (name, content) in [("one", "3"), ("filled", "<3>"), ("named", "2\n3\n")] {
        sandbox.until_it_holds(&format!("out/{name}"), content);
    }
    volume.rotate(&[("a", "2")]);
    sandbox.until_it_holds("out/all", "2\n");
    eventually("what needs b goes", || sandbox.tree("out") == ["all"]);
}

#[test]
fn a_reader_never_sees_a_new_key_and_then_an_old_one() {
    let sandbox = Sandbox::new();
    let names: Vec<String> = (0..200).map(|index| format!("k{index:03}")).collect();
    let keys =
        |content| -> Vec<(&str, &str)> { names.iter().map(|name| (&**name, content)).collect() };
    let mut volume = Volume::new(&sandbox, "in", &keys("0"));
    let _running = app(&sandbox, "--copy @/in:@/out");
    for content in ["1", "2", "3", "4", "5"] {
        volume.rotate(&keys(content));
        let start = std::time::Instant::now();
        // As in the kubelet's own volume, an open can lose the race with the old set's removal.
        let read = |name| std::fs::read_to_string(sandbox.path(name)).ok();
        while read("out/k000").as_deref() != Some(content) {
            assert!(start.elapsed() < Duration::from_secs(60));
        }
        assert_eq!(sandbox.read("out/k199"), content);
    }
}
