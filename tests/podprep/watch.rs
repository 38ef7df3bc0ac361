//! `--watch` and the reload options.

use crate::support::*;
use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

/// Prints the whole set each time it is signalled.
const APP: &str =
    "trap 'echo $(cat @/out/*)' HUP; echo $$ > @/pid; echo up; while :; do sleep 0.01; done";

fn app_with(sandbox: &Sandbox, options: &str) -> Running {
    let running = sandbox
        .podprep("run -v --watch --reload-signal HUP")
        .words(options)
        .sh(APP)
        .under("env --default-signal")
        .spawn();
    running.until_it_says("up\n");
    running
}

/// Time for a wrong result to show. A slow machine can only make these tests miss a fault, not
/// invent one.
fn pause() {
    std::thread::sleep(Duration::from_millis(2200));
}

#[test]
fn each_real_change_is_one_signal_after_the_whole_set_is_in_place() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("crt", "c1"), ("key", "k1")]);
    let app = app_with(&sandbox, "--copy @/in:@/out");
    volume.rotate(&[("crt", "c2"), ("key", "k2")]);
    app.until_it_says("c2k2\n");
    volume.rotate(&[("crt", "c2"), ("key", "k2")]);
    app.until_it_says("kept");
    pause();
    volume.rotate(&[("crt", "c3"), ("key", "k2")]);
    assert_eq!(app.until_it_says("c3k2\n").stdout(), "up\nc2k2\nc3k2\n");
}

#[test]
fn one_key_a_concat_and_a_template_are_watched_too() {
    let sandbox = Sandbox::new();
    let mut volumes = ["a", "b", "c"].map(|name| Volume::new(&sandbox, name, &[("key", "1")]));
    sandbox.write("tpl", "<${file:c/key}>");
    let app = app_with(
        &sandbox,
        "--copy @/a/key:@/out/a --concat @/b/key,@/b/key:@/out/b --template @/tpl:@/out/c",
    );
    for (volume, set) in volumes
        .iter_mut()
        .zip(["21 1 <1>\n", "22 2 <1>\n", "22 2 <2>\n"])
    {
        volume.rotate(&[("key", "2")]);
        app.until_it_says(set);
    }
}

#[test]
fn plain_files_may_be_renamed_into_place_or_appear_in_new_directories() {
    let sandbox = Sandbox::new();
    sandbox.write("in/token", "1");
    let app = app_with(
        &sandbox,
        "--copy @/in/token:@/out/a --copy @/late/dir:@/later:optional",
    );
    fs::rename(
        sandbox.write("in/next", "2").path("in/next"),
        sandbox.path("in/token"),
    )
    .unwrap();
    app.until_it_says("up\n2\n");
    sandbox.write("late/dir/sub/key", "k");
    eventually("the late source is staged", || {
        sandbox.holds("later/sub/key", "k")
    });
}

#[test]
fn a_file_that_is_still_growing_is_not_published() {
    let sandbox = Sandbox::new();
    sandbox.write("in/svid", "old");
    let app = app_with(&sandbox, "--copy @/in:@/out");
    let mut file = File::create(sandbox.path("in/svid")).unwrap();
    for _ in 0..300 {
        file.write_all(b"x").unwrap();
        std::thread::sleep(Duration::from_millis(10));
    }
    file.write_all(b"end").unwrap();
    let whole = "x".repeat(300) + "end";
    assert_eq!(
        app.until_it_says("end\n").stdout(),
        format!("up\n{whole}\n")
    );
    assert!(!app.stderr().contains("warning"), "{}", app.stderr());
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_failed_refresh_keeps_the_last_good_set_is_logged_once_and_is_tried_again() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(sandbox.mkdir("small", 0o755), "in", &[("a", "1")]);
    let mounts = "mount -t tmpfs -o size=64k tmpfs @/small; head -c 40000 /dev/zero > @/small/fill";
    let run = sandbox.podprep("prepare --strict --watch --copy @/in:@/small/out");
    let sidecar = run.with_mounts(mounts).spawn();
    sidecar.until_it_says("watching");
    let small = format!("/proc/{}/root{}", sidecar.pid(), sandbox.expand("@/small"));
    volume.rotate(&[("a", "2"), ("b", &"x".repeat(30_000))]);
    sidecar.until_it_says("warning[refresh-failed]");
    pause();
    assert_eq!(sandbox.read(&format!("{small}/out/a")), "1");
    // No source changes, so only a retry can notice this.
    fs::remove_file(format!("{small}/fill")).unwrap();
    sandbox.until_it_holds(&format!("{small}/out/a"), "2");
    assert_eq!(sidecar.stderr().matches("warning[").count(), 1);
}

#[test]
fn a_rotation_during_the_wait_is_in_place_before_cmd_and_sends_no_signal() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(503));
    let mut volume = Volume::new(&sandbox, "in", &[("key", "old")]);
    let running = sandbox
        .podprep("run --watch --reload-signal KILL --copy @/in:@/out --wait")
        .arg(&server.url("/"))
        .sh("cat @/out/key; sleep 0.3")
        .spawn();
    running.until_it_says("waiting for");
    volume.rotate(&[("key", "new")]);
    server.answer(200);
    running.finish().exits(0).prints("new");
}

#[test]
fn prepare_is_a_sidecar_that_signals_a_pidfile_and_exits_0_on_sigterm() {
    let sandbox = Sandbox::new();
    let mut volume = Volume::new(&sandbox, "in", &[("key", "1")]);
    let sidecar = sandbox
        .podprep("prepare --copy @/in:@/out --watch --reload-signal 1 --reload-pidfile @/pid")
        .spawn();
    sidecar.until_it_says("watching");
    sandbox.write("pid", "0\n");
    volume.rotate(&[("key", "2")]);
    sidecar.until_it_says("warning[signal-refused]");

    let app = sandbox
        .program("")
        .sh(APP)
        .under("env --default-signal")
        .spawn();
    app.until_it_says("up\n");
    volume.rotate(&[("key", "3")]);
    app.until_it_says("up\n3\n");
    sidecar.signal("TERM");
    sidecar.finish().exits(0);
}

#[test]
fn watching_an_export_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox
        .write("key", "k")
        .podprep("run --watch --export KEY=@/key true")
        .succeeds()
        .warns("never-changes");
}

#[test]
#[ignore = "needs root: tests/all"]
fn watching_a_sub_path_mount_is_a_warning() {
    let sandbox = Sandbox::new();
    let generation = Volume::new(&sandbox, "in", &[("key", "k"), ("sub/key", "k")]).current();
    sandbox.write("a file", "").mkdir("directory", 0o755);
    let mounts = format!(
        "mount --bind @/{generation}/key '@/a file'; mount --bind @/{generation}/sub @/directory; mount --bind @/in @/in"
    );
    let run = |source: &str| {
        sandbox
            .podprep("run --watch --copy")
            .arg(&format!("@/{source}:@/out/{source}"))
            .arg("true")
            .with_mounts(&mounts)
            .succeeds()
    };
    run("a file").warns("never-changes").says("subPath");
    run("directory").warns("never-changes");
    run("in").without_warning();
}

#[test]
#[ignore = "needs root: tests/all"]
fn watch_shutdown_and_user_combine_with_three_capabilities() {
    let (sandbox, proxy) = (Sandbox::new(), Server::answering(200));
    let mut volume = Volume::new(&sandbox, "vault/in", &[("key", "old")]);
    sandbox.chmod("vault", 0o700);
    let run = sandbox.podprep(&format!(
        "run --watch --reload-signal USR1 --shutdown always --mesh envoy:{}",
        proxy.port()
    ));
    let run = run
        .words("--user 1000:1000 --copy @/vault/in:@/out")
        .sh("trap 'cat @/out/key; exit 6' USR1; echo up; while :; do sleep 0.01; done");
    let running = run.with_capabilities("chown,setuid,setgid").spawn();
    running.until_it_says("up\n");
    volume.rotate(&[("key", "new")]);
    running
        .finish()
        .exits(6)
        .prints("up\nnew")
        .never_says("watch-locks-out");
    assert_eq!(
        [
            sandbox.attributes("out"),
            sandbox.attributes("out/..data/key")
        ],
        ["700 1000:1000", "400 1000:1000"]
    );
    assert_eq!(proxy.count("POST /quitquitquit"), 1);
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_with_chown_alone_is_told_that_a_refresh_locks_the_app_out() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "in", &[("key", "k")]);
    let run = |capabilities: &str| {
        sandbox
            .podprep("run --watch --owner 1000 --copy @/in:@/out true")
            .with_capabilities(capabilities)
            .succeeds()
    };
    run("chown").warns("watch-locks-out").says("DAC_OVERRIDE");
    run("chown,dac_override").without_warning();
}
