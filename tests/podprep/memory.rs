//! Content from memory never reaches a disk unasked.

use crate::support::*;

/// A sandbox with a Secret, a ConfigMap and room on a disk, which `@/disk` leads to.
fn scene() -> (Sandbox, tempfile::TempDir) {
    let sandbox = Sandbox::new();
    // Unlike the temporary directory, this one is never in memory.
    let disk = tempfile::tempdir_in("/var/tmp").unwrap();
    sandbox.link("disk", disk.path().to_str().unwrap());
    Volume::new(&sandbox, "secret", &[("key", "k")]);
    sandbox.write("disk/config/app.conf", "port 80");
    (sandbox, disk)
}

#[test]
fn a_secret_is_refused_a_disk_by_every_way_of_staging() {
    let (sandbox, _disk) = scene();
    sandbox.write("disk/template", sandbox.expand("${file:@/secret/key}"));
    for options in [
        "--copy @/secret:@/disk/out",
        "--copy @/secret/key:@/disk/out",
        "--concat @/disk/config/app.conf,@/secret/key:@/disk/out",
        "--template @/disk/template:@/disk/out",
    ] {
        let run = sandbox.podprep("run").words(options).arg("true");
        let outcome = run.fails(73, "not-in-memory");
        outcome.says("medium: Memory").says("--allow not-in-memory");
        assert!(!sandbox.exists("disk/out"));
    }
    let allowed = sandbox.podprep("prepare --allow not-in-memory --copy @/secret:@/disk/out");
    allowed.succeeds().without_warning();
    assert_eq!(sandbox.read("disk/out/key"), "k");
}

#[test]
fn nothing_is_said_of_a_source_that_is_on_a_disk_already() {
    let (sandbox, _disk) = scene();
    let run = sandbox.podprep("prepare --strict --copy @/disk/config:@/disk/out");
    run.succeeds().without_warning();
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn where_podprep_cannot_tell_it_only_warns() {
    let (sandbox, _disk) = scene();
    let run = sandbox
        .mkdir("fuse", 0o755)
        .podprep("prepare --copy @/secret:@/fuse/out");
    let run = run.under("unshare --pid --kill-child");
    run.with_mounts("bindfs @/disk @/fuse")
        .succeeds()
        .warns("not-in-memory");
    assert_eq!(sandbox.read("disk/out/key"), "k");
}
