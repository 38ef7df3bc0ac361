//! `--seed`: what the copy is like, and what a re-run does.

use crate::support::*;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

pub fn image() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("src/app.conf", "default")
        .write("src/.hidden", "")
        .write("src/bin/tool", "#!");
    sandbox
        .write("src/fixed/file", "x")
        .mkdir("src/empty", 0o775)
        .mkdir("src/tmp", 0o1777);
    sandbox
        .link("src/access.log", "/dev/stdout")
        .link("src/dangling", "nowhere");
    sandbox
        .chmod("src/bin/tool", 0o755)
        .chmod("src/fixed/file", 0o444)
        .chmod("src/fixed", 0o555);
    sandbox
        .program("find @/src -exec touch -h -d @1000000000.5 {} +")
        .succeeds();
    sandbox
}

/// The type, mode, time and link of each entry, and every file's content.
fn described(sandbox: &Sandbox, name: &str) -> String {
    let script = format!(
        "cd @/{name}; find . -printf '%p %y %m %T@ %l\\n' | sort; \
         find . -type f | sort | xargs -r cksum"
    );
    sandbox.program("env").sh(&script).succeeds().stdout
}

#[test]
fn the_copy_is_as_the_source_is() {
    let sandbox = image();
    let check = sandbox.podprep("check --seed @/src:@/vol/dst");
    check.output().exits(1);
    assert!(!sandbox.exists("vol"));
    let run = sandbox
        .podprep("run --seed @/src:@/vol/dst --")
        .sh("umask")
        .after("umask 027");
    run.succeeds()
        .says("11 entries seen, 11 written")
        .without_warning()
        .prints("0027\n");
    assert_eq!(described(&sandbox, "vol/dst"), described(&sandbox, "src"));
    check.succeeds();
    run.succeeds().says(", 0 written");
}

#[test]
fn set_id_bits_are_dropped_and_special_files_are_skipped() {
    let sandbox = image();
    sandbox
        .chmod("src/bin/tool", 0o6755)
        .chmod("src/bin", 0o2755);
    sandbox.program("mkfifo @/src/fifo").succeeds();
    let outcome = sandbox.podprep("prepare --seed @/src:@/dst").succeeds();
    outcome.says("/src/fifo, a special file").says("1 skipped");
    assert_eq!(
        [sandbox.mode("dst/bin"), sandbox.mode("dst/bin/tool")],
        [0o755, 0o755]
    );
    assert!(!sandbox.exists("dst/fifo"));
    sandbox.podprep("check --seed @/src:@/dst").succeeds();
    sandbox
        .podprep("prepare --seed @/src/fifo:@/f")
        .fails(65, "source-special");
}

#[test]
fn holes_stay_holes_within_a_file_system_and_between_two() {
    let sandbox = Sandbox::new();
    sandbox
        .mkdir("src", 0o755)
        .write("src/dense", vec![7; 9 << 20]);
    let file = File::create(sandbox.path("src/sparse")).unwrap();
    file.set_len(40 << 20).unwrap();
    file.write_all_at(b"first", 5000).unwrap();
    file.write_all_at(b"second", 20 << 20).unwrap();
    for destination in ["@/dst", "%/dst"] {
        sandbox
            .podprep(&format!("prepare --seed @/src:{destination}"))
            .succeeds();
        sandbox
            .program(&format!("diff -r @/src {destination}"))
            .succeeds();
        assert!(sandbox.stat(&format!("{destination}/sparse")).blocks() < 1024);
    }
}

#[test]
#[ignore = "needs strace: tests/all"]
fn it_copies_where_the_kernel_will_not() {
    for refused in [
        "copy_file_range:error=ENOSYS",
        "copy_file_range,sendfile:error=EPERM",
    ] {
        let sandbox = image();
        sandbox.write("src/large", "0123456789".repeat(20_000));
        let run = sandbox.podprep("prepare --seed @/src:@/dst");
        run.under(&format!("strace -f -o @/trace --inject={refused}"))
            .succeeds();
        assert!(sandbox.read("trace").contains("INJECTED"));
        assert_eq!(described(&sandbox, "dst"), described(&sandbox, "src"));
    }
}

#[test]
fn replace_restores_what_differs_and_deletes_nothing() {
    let sandbox = image();
    let run = sandbox.podprep("prepare --seed @/src:@/dst:replace");
    run.succeeds();
    // A new image from a reproducible build: the same size and time, and other content.
    sandbox
        .write("src/app.conf", "changed")
        .chmod("src/fixed", 0o755);
    sandbox
        .write("src/fixed/added", "y")
        .chmod("src/fixed", 0o555);
    sandbox
        .program("touch -r @/dst/app.conf @/src/app.conf")
        .succeeds();
    sandbox
        .chmod("dst/bin/tool", 0o600)
        .write("dst/tmp/apps-own", "");
    let check = sandbox.podprep("check --seed @/src:@/dst:replace");
    check.output().exits(1).says("3 entries would be");
    run.succeeds().says("3 written, 2 replaced (such as ");
    check.succeeds();
    assert!(sandbox.holds("dst/app.conf", "changed") && sandbox.holds("dst/fixed/added", "y"));
    assert_eq!(
        [sandbox.mode("dst/bin/tool"), sandbox.mode("dst/fixed")],
        [0o755, 0o555]
    );
    assert!(sandbox.exists("dst/tmp/apps-own"));
}

#[test]
fn every_name_that_exists_is_left() {
    let sandbox = image();
    sandbox
        .write("dst/app.conf", "edited")
        .mkdir("dst/bin", 0o700)
        .write("dst/empty", "a file");
    sandbox
        .mkdir("elsewhere", 0o755)
        .link("dst/fixed", "@/elsewhere")
        .mkdir("dst/dangling", 0o755);
    let options = "--seed @/src:@/dst";
    sandbox
        .podprep(&format!("check {options}"))
        .output()
        .exits(1);
    sandbox.podprep(&format!("prepare {options}")).succeeds();
    assert!(sandbox.holds("dst/app.conf", "edited") && sandbox.holds("dst/empty", "a file"));
    assert!(sandbox.holds("dst/bin/tool", "#!"));
    assert_eq!(
        [sandbox.mode("dst/bin"), sandbox.mode("dst/tmp")],
        [0o700, 0o1777]
    );
    assert!(sandbox.tree("elsewhere").is_empty());
    sandbox.podprep(&format!("check {options}")).succeeds();
}

#[test]
fn what_is_in_the_way_is_named_and_a_link_is_never_written_through() {
    let sandbox = image();
    sandbox.write("outside/file", "mine");
    sandbox
        .link("a/bin", "@/outside")
        .write("b/bin", "")
        .mkdir("c/app.conf", 0o755);
    let seed = |name: &str| {
        sandbox
            .podprep(&format!("prepare --seed @/src:@/{name}:replace"))
            .output()
    };
    seed("a").fails(73, "destination-unsafe");
    seed("b").fails(73, "destination-unwritable").says("/b/bin");
    seed("c")
        .fails(73, "destination-unwritable")
        .says("it is a directory");
    sandbox.link("d/app.conf", "@/outside/file");
    seed("d").exits(0);
    assert!(sandbox.stat("d/app.conf").is_file());
    assert_eq!(sandbox.tree("outside"), ["file"]);
    assert!(sandbox.holds("outside/file", "mine"));
}

#[test]
fn include_and_exclude_choose_as_they_do_for_copy() {
    let sandbox = image();
    sandbox
        .write("src/bin/a.conf", "")
        .write("src/tmp/b.conf", "");
    let options = "--seed @/src:@/dst:include=*.conf,include=empty,exclude=tmp";
    for _ in 0..2 {
        sandbox.podprep(&format!("prepare {options}")).succeeds();
        assert_eq!(
            sandbox.tree("dst"),
            ["app.conf", "bin/", "bin/a.conf", "empty/"]
        );
        sandbox.podprep(&format!("check {options}")).succeeds();
    }
}

#[test]
fn a_source_may_be_one_file_a_link_empty_or_optional() {
    let sandbox = image();
    sandbox.link("link", "src/bin").mkdir("existing", 0o755);
    let options = "--seed @/src/bin/tool:@/a/renamed --seed @/src/app.conf:@/b/ \
                   --seed @/src/.hidden:@/existing --seed @/link:@/c --seed @/src/empty:@/d \
                   --seed @/absent:@/e:optional";
    sandbox
        .podprep(&format!("prepare {options}"))
        .succeeds()
        .without_warning();
    sandbox.podprep(&format!("check {options}")).succeeds();
    assert_eq!(
        [sandbox.mode("a/renamed"), sandbox.mode("d")],
        [0o755, 0o775]
    );
    assert!(sandbox.holds("b/app.conf", "default") && sandbox.holds("c/tool", "#!"));
    assert!(sandbox.exists("existing/.hidden") && !sandbox.exists("e"));
    sandbox
        .podprep("prepare --seed @/absent:@/e")
        .fails(66, "source-missing")
        .says("optional");
}

#[test]
fn with_or_empty_a_missing_source_gives_a_directory_and_a_file_stays_a_file() {
    let sandbox = image();
    let options = "--seed @/absent:@/a/b:or-empty --seed @/src/bin/tool:@/c:or-empty";
    sandbox
        .podprep("check --seed @/absent:@/a/b:or-empty")
        .output()
        .exits(1);
    assert!(!sandbox.path("a").exists());
    sandbox.podprep(&format!("prepare {options}")).succeeds();
    sandbox.write("a/b/kept", "1");
    sandbox.podprep(&format!("prepare {options}")).succeeds();
    sandbox.podprep(&format!("check {options}")).succeeds();
    assert_eq!(sandbox.mode("a/b"), 0o755);
    assert!(sandbox.holds("a/b/kept", "1") && sandbox.path("c").is_file());
}

#[test]
fn a_copy_into_its_own_source_is_refused() {
    let sandbox = image();
    let before = described(&sandbox, "src");
    for value in [
        "@/src:@/src",
        "@/src:@/src/bin/new",
        "@/src/app.conf:@/src/app.conf",
    ] {
        sandbox
            .podprep(&format!("prepare --seed {value}"))
            .fails(2, "destination-in-source");
    }
    assert_eq!(described(&sandbox, "src"), before);
}

#[test]
fn a_secret_overlays_the_default_and_a_re_run_does_not_undo_that() {
    let sandbox = image();
    Volume::new(&sandbox, "secret", &[("app.conf", "secret")]);
    sandbox.link("src/ssl", "/nowhere");
    let options = "--seed @/src:@/dst:replace --copy @/secret:@/dst --copy @/secret:@/dst/ssl \
                   --mkdir @/dst/bin:mode=0710";
    sandbox.podprep(&format!("prepare {options}")).succeeds();
    let inode = sandbox.stat("dst/app.conf").ino();
    sandbox.podprep(&format!("check {options}")).succeeds();
    sandbox
        .podprep(&format!("prepare {options}"))
        .succeeds()
        .says(", 0 written");
    assert!(sandbox.holds("dst/app.conf", "secret") && sandbox.holds("dst/ssl/app.conf", "secret"));
    assert_eq!(
        (sandbox.stat("dst/app.conf").ino(), sandbox.mode("dst/bin")),
        (inode, 0o710)
    );
}

#[test]
fn a_skeleton_goes_into_the_home_which_stays_private() {
    let sandbox = image();
    sandbox
        .podprep("prepare --home @/home --seed @/src:~/")
        .succeeds();
    assert!(sandbox.holds("home/app.conf", "default"));
    assert_eq!(sandbox.mode("home"), 0o700);
}

#[test]
fn a_kubelet_volume_gives_its_keys() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "config", &[("a.conf", "a"), ("sub/b.conf", "b")]);
    sandbox
        .podprep("prepare --seed @/config:@/dst")
        .succeeds()
        .without_warning();
    assert_eq!(sandbox.tree("dst"), ["a.conf", "sub/", "sub/b.conf"]);
}

#[test]
fn hard_links_stay_links() {
    let sandbox = Sandbox::new();
    sandbox
        .write("src/a/0", "content")
        .mkdir("src/b", 0o755)
        .mkdir("dst", 0o755)
        .mkdir("dst/b", 0o755);
    for index in 1..400 {
        let name = format!("src/{}/{index}", ["a", "b"][index % 2]);
        std::fs::hard_link(sandbox.path("src/a/0"), sandbox.path(&name)).unwrap();
    }
    let mut run = sandbox.podprep("prepare --seed @/src:@/dst");
    if uid() == 0 {
        run = run.words("--owner 999").with_capabilities("chown");
    }
    run.succeeds();
    assert_eq!(sandbox.stat("dst/b/399").nlink(), 400);
    assert_eq!(sandbox.read("dst/a/2"), "content");
}

#[test]
fn a_re_run_reads_no_hole() {
    let sandbox = Sandbox::new();
    let file = File::create(sandbox.mkdir("src", 0o755).path("src/sparse")).unwrap();
    file.write_all_at(b"end", 1 << 40).unwrap();
    // Reading a tebibyte would take far more processor time than this.
    let run = |options| {
        sandbox
            .podprep("prepare --seed")
            .arg(options)
            .after("ulimit -t 20")
    };
    for options in ["@/src:@/dst", "@/src:@/dst", "@/src:@/dst:replace"] {
        run(options).succeeds().never_says("replaced");
    }
    file.write_all_at(b"END", 1 << 40).unwrap();
    run("@/src:@/dst:replace").succeeds().says("1 replaced");
}
