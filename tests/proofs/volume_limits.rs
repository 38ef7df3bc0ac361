//! `--own` and `--seed` at any depth and width, under limits, and when they are told to stop.

use crate::harness::Way;
use crate::support::{Running, Sandbox, status_field, uid};
use crate::volume_scene::{Job, VolumeScene};
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::{Mode, mkdirat};
use std::fs::File;

/// How many entries of each kind a tree has. `find` can take any depth.
fn census(sandbox: &Sandbox, name: &str) -> String {
    let script = format!("find @/{name} -printf '%y %m\\n' | sort | uniq -c");
    sandbox.program("env").sh(&script).succeeds().stdout
}

#[test]
fn a_thousand_levels_are_walked_and_one_more_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("src", 0o755).mkdir("src/wide", 0o755);
    let (readable, mode) = (OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::S_IRWXU);
    for branch in ["one", "two", "three", "four"] {
        let mut directory = openat(AT_FDCWD, &sandbox.path("src"), readable, mode).unwrap();
        // Longer than PATH_MAX, with a file on either side of each directory.
        for level in 0..if branch == "one" { 1000 } else { 100 } {
            let create =
                |name: &str| openat(&directory, name, readable | OFlag::O_CREAT, mode).unwrap();
            create("before");
            mkdirat(&directory, branch, mode).unwrap();
            create("after");
            // More than one batch, so that a listing has to be resumed.
            for number in 0..if level == 30 { 700 } else { 0 } {
                mkdirat(&directory, format!("sibling{number}").as_str(), mode).unwrap();
            }
            directory = openat(&directory, branch, readable, mode).unwrap();
        }
    }
    for number in 0..5000 {
        File::create(sandbox.path(&format!("src/wide/{number}"))).unwrap();
    }
    let limited = |words: &str| sandbox.podprep(words).after("ulimit -Sn 256").succeeds();

    limited("prepare --seed @/src:@/dst");
    assert_eq!(census(&sandbox, "dst"), census(&sandbox, "src"));
    limited(&format!(
        "prepare --own @/dst:mode=0640,dir-mode=0750,owner={}",
        uid()
    ));
    let kinds = census(&sandbox, "dst");
    let kinds: Vec<&str> = kinds.split_whitespace().collect();
    assert_eq!(kinds, ["4102", "d", "750", "7594", "f", "640"]);

    let own = format!("prepare --own @/deeper:owner={}", uid());
    sandbox
        .mkdir("deeper", 0o755)
        .program("mv @/dst @/deeper")
        .succeeds();
    for options in [&own, "prepare --seed @/deeper:@/copy"] {
        sandbox
            .podprep(options)
            .fails(65, "limit-exceeded")
            .says("1000 directories deep");
    }
    sandbox.program("rm -r @/src @/deeper").succeeds();
}

#[test]
#[ignore = "needs root, strace and two processors: tests/all"]
fn it_goes_on_alone_where_a_limit_refuses_a_thread() {
    let scene = VolumeScene::new(Job::Seed(""), Way::NonRoot, 200);
    scene.reset();
    scene.sandbox.write("trace", "").chmod("trace", 0o666);
    let limited = "strace -o @/trace -e trace=/clone prlimit --nproc=1";
    scene.run().under(limited).succeeds();
    assert!(scene.sandbox.read("trace").contains("EAGAIN"));
    scene.judge_complete().unwrap();
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_workers_have_ended_before_cmd_starts() {
    let scene = VolumeScene::new(Job::Own(""), Way::WholeRoot, 200);
    scene.reset();
    let run = scene
        .sandbox
        .podprep("run --init --user 4000:4000 --own @/out/vol --");
    let status = run.sh("cat /proc/$PPID/status").succeeds().stdout;
    assert_eq!(status_field(&status, "Threads"), "1");
    scene.judge_complete().unwrap();
}

/// Each `stat` is slowed, as on a busy share, so that the whole walk would take a minute or more.
#[test]
#[ignore = "needs root and strace: tests/all"]
fn a_long_walk_logs_its_progress_and_ends_on_sigterm() {
    let scenes =
        [Job::Own(""), Job::Seed("")].map(|job| VolumeScene::new(job, Way::WholeRoot, 5000));
    let slowed = "strace -f -o /dev/null --inject=newfstatat:delay_enter=50ms";
    let runs = scenes.each_ref().map(|scene| {
        scene.reset();
        scene.run().under(slowed).spawn()
    });
    for (scene, strace) in scenes.iter().zip(runs) {
        strace.until_it_says("entries so far");
        Running::signal_process(strace.child_pid(), "TERM");
        strace
            .finish()
            .fails(143, "wait-interrupted")
            .says("/out/vol");
        assert_ne!(scene.found().get(""), scene.wanted().get(""));
        scene.run().succeeds();
        scene.judge_complete().unwrap();
    }
}

/// Each `stat` is slowed, so that every worker is started.
#[test]
#[ignore = "needs root and strace: tests/all"]
fn a_bushy_tree_on_a_slow_share_fits_in_256_descriptors() {
    let sandbox = Sandbox::new();
    for index in 0..1024 {
        let levels: Vec<String> = (0..5)
            .map(|level| (index >> (2 * level) & 3).to_string())
            .collect();
        sandbox.write(&format!("src/{}/file", levels.join("/")), "x");
    }
    let slowed = "strace -f --seccomp-bpf -o @/trace -e trace=newfstatat,/clone \
        --inject=newfstatat:delay_enter=2ms";
    for options in ["--seed @/src:@/dst", "--own @/dst:owner=1"] {
        let run = sandbox.podprep("run").words(options).sh("ulimit -Sn");
        run.after("ulimit -Sn 200; ulimit -Hn 256")
            .under(slowed)
            .succeeds()
            .prints("200\n");
        assert!(sandbox.read("trace").matches("CLONE_THREAD").count() > 20);
    }
    assert_eq!(census(&sandbox, "dst"), census(&sandbox, "src"));
}
