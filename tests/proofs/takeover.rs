//! Whatever 0.1.0 and 0.2.0 left, killed at any point, is taken over whole.

use crate::harness::{Tree, Verdict, assert_none, require};
use crate::support::{Sandbox, Volume};
use std::fs;

#[test]
#[ignore = "needs root: tests/all"]
fn into_real_files() {
    take_over_all(":atomic=false");
}

#[test]
#[ignore = "needs root: tests/all"]
fn into_the_kubelets_layout() {
    take_over_all(":atomic");
}

fn take_over_all(layout: &str) {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "in", &[("a", "3"), ("s/b", "3")]);
    let (mut group, mut verdicts) = ("", Vec::new());
    for line in include_str!("takeover.txt").lines() {
        if line.starts_with('[') {
            group = line.trim_matches(['[', ']']);
        } else if !line.starts_with('#') {
            restore(&sandbox, line);
            let verdict = take_over(&sandbox, group, layout);
            verdicts.push(verdict.map_err(|why| format!("[{group}] {line}: {why}")));
        }
    }
    assert_none(verdicts);
}

#[test]
fn a_key_that_left_an_old_layout_goes_and_the_apps_files_stay() {
    let sandbox = Sandbox::new();
    let generation = "out/..podprep-abcd1234";
    for key in ["a", "gone", "s/b", "s/gone"] {
        sandbox.write(&format!("{generation}/{key}"), "1");
    }
    sandbox
        .link("out/..data", "..podprep-abcd1234")
        .write("out/mine", "m");
    for name in ["a", "gone", "s"] {
        sandbox.link(&format!("out/{name}"), &format!("..data/{name}"));
    }
    Volume::new(&sandbox, "in", &[("a", "2"), ("s/b", "2")]);
    sandbox
        .podprep("prepare --copy @/in:@/out")
        .succeeds()
        .without_warning();
    assert_eq!(sandbox.keys("out"), ["a", "mine", "s/", "s/b"]);
    assert!(!sandbox.exists(generation));
}

fn restore(sandbox: &Sandbox, state: &str) {
    let _ = fs::remove_dir_all(sandbox.path("out"));
    sandbox.mkdir("out", 0o1777);
    let state = state
        .replace('G', "..podprep-abcdefg")
        .replace('T', ".podprep-tmp-abcdefg");
    for entry in state.split(' ') {
        let (entry, owner) = entry.split_once(',').unwrap_or((entry, "1000:1000"));
        let (name, rest) = entry.split_at(entry.find([':', '=', '>']).unwrap());
        let name = format!("out/{name}");
        match rest.split_at(1) {
            (":", mode) => sandbox.mkdir(&name, u32::from_str_radix(mode, 8).unwrap()),
            ("=", content) => sandbox.write(&name, content).chmod(&name, 0o400),
            (_, target) => sandbox.link(&name, target),
        };
        let (uid, gid) = owner.split_once(':').unwrap();
        sandbox.chown(&name, uid.parse().unwrap(), gid.parse().unwrap());
    }
}

fn take_over(sandbox: &Sandbox, group: &str, layout: &str) -> Verdict {
    let [_, way, dir_mode] = group.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{group}");
    };
    let run = sandbox.podprep(&format!(
        "prepare --owner 1000:1000 --dir-mode {dir_mode} --copy @/in:@/out/d{layout}"
    ));
    let outcome = match way {
        "app" => run.by_user(1000, &[1000]).output(),
        _ => run.with_capabilities("chown").output(),
    };
    require(
        outcome.code == 0 && !outcome.stderr.contains("warning"),
        || outcome.stderr,
    )?;

    let generation = fs::read_link(sandbox.path("out/d/..data")).unwrap_or_default();
    let mut found = Vec::new();
    for (name, entry) in Tree::of(&sandbox.path("out")).0 {
        require(entry.owner == (1000, 1000), || {
            format!("{name} is {entry:?}")
        })?;
        if !name.starts_with("d/..") {
            let is_directory = sandbox.stat(&format!("out/{name}")).is_dir();
            found.push(if is_directory {
                format!("{name}:0{:o}", entry.mode)
            } else {
                format!("{name}={}", sandbox.read(&format!("out/{name}")))
            });
        } else if name != "d/..data" && name.split('/').nth(1) != generation.to_str() {
            found.push(name);
        }
    }
    let expected = format!("d:{dir_mode} d/a=3 d/s:{dir_mode} d/s/b=3");
    require(found.join(" ") == expected, || format!("it left {found:?}"))
}
