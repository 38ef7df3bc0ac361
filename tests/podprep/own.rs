//! `--own`: what it changes, and what it leaves alone.

use crate::support::*;
use std::os::unix::fs::MetadataExt;

/// A volume as an image that ran as root leaves it.
pub fn filled_by_root() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("data/top", "1")
        .write("data/base/1/table", "2");
    sandbox
        .chmod("data/base/1", 0o700)
        .chmod("data/base/1/table", 0o600);
    sandbox.chmod("data/base", 0o700);
    sandbox
}

/// The owners of a directory and of all below it, each named once.
pub fn owners(sandbox: &Sandbox, name: &str) -> String {
    let script = format!("find @/{name} -printf '%U:%G\\n' | sort -u");
    let found = sandbox.program("env").sh(&script).succeeds().stdout;
    found.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_app_can_write_a_volume_that_root_filled() {
    let sandbox = filled_by_root();
    let app = |options: &str| {
        let run = sandbox.podprep(&format!("run --user 999:999 {options} --"));
        run.sh("echo more >>@/data/base/1/table").output()
    };
    app("--owner 999:999 --mkdir @/data:mode=0700")
        .exits(2)
        .says("Permission denied");
    let check = sandbox.podprep("check --user 999:999 --own @/data");
    check
        .output()
        .exits(1)
        .says("4 entries would change")
        .says("[not-staged]");
    assert_eq!(owners(&sandbox, "data/base"), "0:0");

    app("--own @/data")
        .exits(0)
        .says("belongs to 999:999: 5 entries seen, 4 changed");
    assert_eq!(owners(&sandbox, "data"), "999:999");
    assert_eq!(sandbox.read("data/base/1/table"), "2more\n");
    assert_eq!(
        [sandbox.mode("data/top"), sandbox.mode("data/base")],
        [0o644, 0o700]
    );
    check.succeeds().says("5 entries seen");
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn an_entry_that_is_right_is_not_touched() {
    let sandbox = filled_by_root();
    let options = "prepare --own @/data:owner=999:999,mode=0600,dir-mode=0700";
    let changes = || {
        let run = sandbox
            .podprep(options)
            .under("strace -f -o @/trace -e trace=/chown|chmod");
        run.succeeds();
        sandbox.read("trace").matches('(').count()
    };
    assert!(changes() > 0);
    assert_eq!(changes(), 0);
}

#[test]
#[ignore = "needs root: tests/all"]
fn modes_change_only_where_asked_and_a_directory_keeps_setgid() {
    let sandbox = filled_by_root();
    sandbox
        .chmod("data/base", 0o2770)
        .write("outside", "")
        .link("data/link", "@/outside");
    sandbox.program("mkfifo -m 666 @/data/fifo").succeeds();
    sandbox
        .podprep("prepare --own @/data:owner=999,mode=0640")
        .succeeds();
    assert_eq!(
        [sandbox.mode("data/top"), sandbox.mode("data/base")],
        [0o640, 0o2770]
    );
    sandbox
        .podprep("prepare --own @/data:owner=999,dir-mode=0750")
        .succeeds();
    assert_eq!(
        [sandbox.mode("data"), sandbox.mode("data/base")],
        [0o750, 0o2750]
    );
    assert_eq!(sandbox.attributes("data/fifo"), "666 999:0");
    assert_eq!(sandbox.attributes("data/link"), "777 999:0");
    assert_eq!(sandbox.attributes("outside"), "644 0:0");
}

#[test]
fn a_file_that_fs_group_widened_is_made_private_again() {
    let sandbox = Sandbox::new();
    sandbox
        .write("data/acme.json", "{}")
        .chmod("data/acme.json", 0o660);
    let options = format!("--own @/data/acme.json:mode=0600,owner={}", uid());
    sandbox
        .podprep(&format!("check {options}"))
        .output()
        .exits(1)
        .says("-rw-rw----");
    sandbox
        .podprep(&format!("prepare {options}"))
        .succeeds()
        .says("1 entry seen, 1 changed");
    assert_eq!(sandbox.mode("data/acme.json"), 0o600);
    sandbox.podprep(&format!("check {options}")).succeeds();
}

#[test]
fn dir_mode_opens_a_directory_that_is_closed_to_its_owner() {
    let sandbox = Sandbox::new();
    sandbox
        .write("data/sub/file", "")
        .chmod("data/sub/file", 0)
        .chmod("data/sub", 0);
    let options = format!(
        "prepare --own @/data:mode=0600,dir-mode=0700,owner={}",
        uid()
    );
    let run = sandbox.podprep(&options);
    let run = if uid() == 0 {
        run.with_capabilities("")
    } else {
        run
    };
    run.succeeds();
    assert_eq!(
        [sandbox.mode("data/sub"), sandbox.mode("data/sub/file")],
        [0o700, 0o600]
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_group_changes_only_if_it_is_written_or_the_account_has_one() {
    for (options, wanted) in [
        ("--owner 1234", "1234:1337"),
        ("--user 1234", "1234:1337"),
        ("--owner 1234:5", "1234:5"),
        ("--owner app", "999:998"),
        ("--user app", "999:998"),
    ] {
        let sandbox = filled_by_root();
        sandbox.program("chgrp -R 1337 @/data").succeeds();
        let run = sandbox.podprep(&format!("prepare {options} --own @/data"));
        run.with_accounts("app:x:999:998::/:/bin/sh\n", "")
            .succeeds();
        assert_eq!(owners(&sandbox, "data"), wanted, "{options}");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_must_name_the_owner() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("data", 0o700).chown("data", 999, 999);
    for command in ["prepare", "check"] {
        let options = "--own @/new:owner=5 --own @/data";
        sandbox
            .podprep(&format!("{command} {options}"))
            .fails(2, "usage")
            .says("owner=0");
    }
    assert_eq!(sandbox.tree(""), ["data/"]);
    assert_eq!(sandbox.attributes("data"), "700 999:999");
}

/// Under `check`, so that nothing could change even if the guard failed.
#[test]
fn a_directory_of_the_system_is_refused_by_the_parser() {
    let sandbox = Sandbox::new();
    for path in [
        "/",
        "//",
        "/etc/",
        "/var/./lib",
        "/tmp/../usr/bin",
        "/lib64",
        "/..",
        "etc",
        ".",
    ] {
        let run = sandbox.podprep(&format!("check --own {path}:owner=999"));
        run.fails(2, "usage").says("a directory of the system");
    }
    for path in ["/var/lib/podprep-absent", "/library-absent"] {
        sandbox
            .podprep(&format!("check --own {path}:owner=999,optional"))
            .succeeds();
    }
}

/// /home is a directory of the test's here.
#[test]
#[ignore = "needs root: tests/all"]
fn a_directory_of_the_system_is_refused_under_another_name() {
    let sandbox = Sandbox::new();
    sandbox.write("home/app/file", "").link("%/link", "/home");
    let own = |path: &str| {
        let run = sandbox
            .podprep(&format!("prepare --owner 999 --own {path}"))
            .reachable_by_all();
        run.env("HOME", "/home")
            .with_mounts("mount --bind @/home /home")
            .output()
    };
    for path in ["%/link", "@/home", "~/"] {
        own(path).fails(2, "usage").says("it is /home");
    }
    assert_eq!(owners(&sandbox, "home"), "0:0");
    own("/home/app").exits(0);
    assert_eq!(owners(&sandbox, "home/app"), "999:0");
}

#[test]
fn bad_options_are_refused() {
    let sandbox = Sandbox::new();
    for (value, advice) in [
        ("--own=@/d:keep", "is not one of OPTS"),
        ("--own=@/d:mode=4755", "at most 0777"),
        ("--own=@/d:exclude=/d/cache", "no slash at either end"),
        ("--own=:quick", "a path is empty"),
        ("--seed=@/s", "write SRC:DST"),
        ("--seed=@/s:@/d:quick", "is not one of OPTS"),
    ] {
        sandbox
            .podprep("prepare")
            .arg(value)
            .fails(2, "usage")
            .says(advice);
    }
}

#[test]
fn a_missing_path_is_made_unless_it_is_optional() {
    let sandbox = Sandbox::new();
    let run = |command: &str, options: &str| {
        sandbox
            .podprep(&format!(
                "{command} --owner {} --own @/a/b:{options}",
                uid()
            ))
            .output()
    };
    run("prepare", "optional").exits(0);
    run("check", "optional").exits(0);
    run("check", "").exits(1).says("it does not exist");
    assert!(!sandbox.exists("a"));
    run("prepare", "dir-mode=0750").exits(0);
    assert_eq!(sandbox.mode("a/b"), 0o750);
}

#[test]
#[ignore = "needs root: tests/all"]
fn lost_and_found_snapshots_exclusions_and_mounts_are_left_alone() {
    let sandbox = filled_by_root();
    let spared = [
        "lost+found/1",
        ".snapshot/hourly",
        "cache/big",
        "base/old.bak",
    ];
    for name in spared
        .iter()
        .chain(&["base/lost+found/1", "bound/hidden", "file"])
    {
        sandbox.write(&format!("data/{name}"), "");
    }
    sandbox.write("other/file", "").write("single", "");
    sandbox
        .podprep("prepare --own @/data:owner=999:999,mode=0600,exclude=cache,exclude=*.bak")
        .with_mounts("mount --bind @/other @/data/bound; mount --bind @/single @/data/file")
        .succeeds();
    sandbox
        .podprep("prepare --own @/data:owner=999:999,exclude=cache,exclude=*.bak")
        .with_mounts("mount --bind @/other @/data/bound; mount --bind @/single @/data/file")
        .succeeds();
    for name in [
        "lost+found",
        ".snapshot",
        "cache",
        "base/old.bak",
        "../other",
        "../single",
    ] {
        assert_eq!(owners(&sandbox, &format!("data/{name}")), "0:0", "{name}");
    }
    assert_eq!(owners(&sandbox, "data/base/lost+found"), "999:999");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_link_that_the_app_could_have_made_is_not_followed_to_path() {
    let sandbox = filled_by_root();
    sandbox
        .mkdir("app", 0o755)
        .chown("app", 999, 999)
        .link("app/data", "@/data");
    for path in ["app/data", "app/data/base"] {
        sandbox
            .podprep(&format!("prepare --own @/{path}:owner=999"))
            .fails(73, "destination-unsafe");
    }
    assert_eq!(owners(&sandbox, "data"), "0:0");
}

#[test]
#[ignore = "needs root: tests/all"]
fn quick_trusts_a_path_that_is_right() {
    let sandbox = filled_by_root();
    let quick = sandbox.podprep("prepare --own @/data:owner=999:999,quick");
    quick.succeeds().says("5 changed");
    sandbox.write("data/later", "");
    quick.succeeds().says("quick skips");
    assert_eq!(sandbox.stat("data/later").uid(), 0);
    sandbox
        .podprep("prepare --own @/data:owner=999:999")
        .succeeds()
        .says("1 changed");
}

#[test]
#[ignore = "needs root: tests/all"]
fn what_other_options_write_is_theirs() {
    let sandbox = filled_by_root();
    Volume::new(&sandbox, "secret", &[("key", "k")]);
    let options = "--user 999:999 --own @/data:mode=0644,dir-mode=0755 --home @/data/home \
                   --copy @/secret:~/.ssh --copy @/secret:@/data/tls:owner=0:0 \
                   --mkdir @/data/run:mode=0770 --own @/data/base:owner=5:5";
    for written in ["(2 written)", "(0 written)"] {
        sandbox
            .podprep(&format!("prepare {options}"))
            .succeeds()
            .says(written);
        sandbox.podprep(&format!("check {options}")).succeeds();
        assert_eq!(sandbox.attributes("data/home/.ssh"), "700 999:999");
        assert_eq!(sandbox.attributes("data/home/.ssh/key"), "400 999:999");
        assert_eq!(sandbox.attributes("data/run"), "770 999:999");
        assert_eq!(owners(&sandbox, "data/tls"), "0:0");
        assert_eq!(owners(&sandbox, "data/base"), "5:5");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_account_files_stay_roots() {
    let sandbox = filled_by_root();
    let run = sandbox.podprep("prepare --user 999:999 --own @/data:mode=0666 --passwd @/data/etc");
    run.succeeds();
    let before = sandbox.attributes("data/etc/passwd");
    run.succeeds().says("0 written");
    assert_eq!(sandbox.attributes("data/etc/passwd"), before);
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_staged_secret_is_not_widened_even_while_its_source_is_missing() {
    for copy in [
        "@/s/pw:@/data/pw",
        "@/s/pw:@/data/",
        "@/s:@/data",
        "@/s:@/data:atomic",
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("s/pw", "secret")
            .write("data/table", "rows")
            .chmod("data/table", 0o600);
        let own = || sandbox.podprep("prepare --owner 999 --own @/data:mode=0644");
        own().words("--copy").arg(copy).succeeds();
        std::fs::remove_dir_all(sandbox.path("s")).unwrap();
        own().words("--copy").arg(copy).fails(66, "source-missing");
        if !copy.starts_with("@/s/pw") {
            // Another container's --own knows of the copies by their record alone.
            own().succeeds();
        }
        let mode = std::fs::metadata(sandbox.path("data/pw")).unwrap().mode() & 0o777;
        assert_eq!([mode, sandbox.mode("data/table")], [0o400, 0o644], "{copy}");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn names_that_only_look_like_the_kubelets_are_owned() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "data", &[("key", "k")]);
    let options = "--owner 999:999 --own @/data --copy @/data/key:@/data/copy/";
    sandbox.write("data/copy/..data/file", "");
    sandbox.podprep("prepare").words(options).succeeds();
    assert_eq!(owners(&sandbox, "data"), "999:999");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_setgid_directorys_group_stands_at_any_depth() {
    let sandbox = filled_by_root();
    sandbox.program("chgrp -R 2000 @/data/base").succeeds();
    sandbox.chmod("data/base", 0o2770);
    let run = sandbox.podprep("prepare --own @/data:owner=999");
    run.with_accounts("app:x:999:999::/:\n", "").succeeds();
    assert_eq!(sandbox.attributes("data/top"), "644 999:999");
    assert_eq!(owners(&sandbox, "data/base"), "999:2000");
}

#[test]
#[ignore = "needs root: tests/all"]
fn where_anyone_can_link_a_file_with_a_name_outside_is_left() {
    let sandbox = filled_by_root();
    sandbox.write("outside", "").write("off", "0\n");
    for (old, new) in [
        ("outside", "data/base/stolen"),
        ("data/top", "data/base/again"),
    ] {
        std::fs::hard_link(sandbox.path(old), sandbox.path(new)).unwrap();
    }
    let run = sandbox.podprep("prepare --own @/data:owner=999");
    let run = run.with_mounts("mount --bind @/off /proc/sys/fs/protected_hardlinks");
    run.succeeds()
        .warns("entries-unwritable")
        .says("1 entry")
        .says("/stolen");
    assert_eq!(
        [
            sandbox.stat("outside").uid(),
            sandbox.stat("data/top").uid()
        ],
        [0, 999]
    );
}

#[test]
fn an_optional_path_may_be_an_empty_variable() {
    let sandbox = Sandbox::new();
    let run = |options| {
        sandbox
            .podprep("prepare --owner 0 --own")
            .arg(options)
            .env("DATA", "")
    };
    run("${env:DATA}:optional")
        .succeeds()
        .says("skipped an optional --own");
    run("${env:DATA}").fails(65, "variable-missing");
}
