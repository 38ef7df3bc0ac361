//! `--own` and the mounts at and below its PATH.

use crate::own::{filled_by_root, owners};

#[test]
#[ignore = "needs root: tests/all"]
fn a_volume_below_that_the_owner_cannot_write_is_named() {
    let sandbox = filled_by_root();
    sandbox.mkdir("app", 0o755).mkdir("app/data", 0o755);
    let run = |options: &str, mount: &str| {
        let run = sandbox.podprep(&format!("prepare --owner 1000:1000 --own @/app{options}"));
        run.with_mounts(&format!("mount {mount} @/app/data"))
            .succeeds()
    };
    run("", "--bind @/data")
        .warns("entries-unwritable")
        .says("/app/data");
    run("", "--bind -o ro @/data").without_warning();
    run("", "-t tmpfs tmpfs").without_warning();
    run(":exclude=data", "--bind @/data").without_warning();
    assert_eq!(owners(&sandbox, "data"), "0:0");
    run(" --own @/app/data", "--bind @/data").without_warning();
    assert_eq!(owners(&sandbox, "data"), "1000:1000");
}

#[test]
#[ignore = "needs root: tests/all"]
fn an_optional_path_on_a_read_only_mount_is_skipped() {
    let sandbox = filled_by_root();
    let run = sandbox.podprep("prepare --own @/data:owner=999,optional");
    run.with_mounts("mount --bind -o ro @/data @/data")
        .succeeds()
        .says("read-only mount, and optional");
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn a_stalled_or_dead_mount_below_is_not_touched() {
    for signal in ["STOP", "KILL"] {
        let sandbox = filled_by_root();
        sandbox.mkdir("server", 0o755).mkdir("data/share", 0o755);
        let mount = format!(
            "bindfs -f @/server @/data/share & until grep -q @/data/share /proc/mounts; \
             do sleep 0.01; done; kill -{signal} $!"
        );
        let run = sandbox.podprep("prepare --own @/data:owner=999:999");
        let run = run
            .under("unshare --pid --kill-child --mount-proc")
            .after(&mount);
        run.succeeds().says("/share is another mount");
        assert_eq!(owners(&sandbox, "data/base"), "999:999");
    }
}
