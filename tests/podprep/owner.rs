//! Whose the copies are: as a uid with no capability, and as root with CAP_CHOWN alone.

use crate::support::*;

/// A secret and a memory emptyDir as the kubelet leaves them under `fsGroup: 1337`.
fn under_fs_group(sandbox: &Sandbox) -> Volume<'_> {
    let volume = Volume::new(sandbox, "secret", &[("key", "k"), ("sub/key", "k")]);
    for key in ["secret/key", "secret/sub/key"].map(|key| key.replace("secret", &volume.current()))
    {
        sandbox.chown(&key, 0, 1337).chmod(&key, 0o440);
    }
    sandbox
        .mkdir("creds", 0o777)
        .chown("creds", 0, 1337)
        .chmod("creds", 0o3777);
    volume
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_widened_key_becomes_the_apps_own_and_its_chmod_succeeds() {
    let sandbox = Sandbox::new();
    under_fs_group(&sandbox);
    let read_only = "mount --bind -o ro @/secret @/secret; mount -o remount,bind,ro /";
    let app = |run: Run<'_>| {
        run.with_mounts(read_only)
            .by_user(1000610000, &[0, 1337])
            .output()
    };
    app(sandbox.program("chmod 400 @/secret/key"))
        .exits(1)
        .says("Read-only file system");
    for _ in 0..2 {
        app(sandbox.podprep("run --copy @/secret:@/creds/ssh -- chmod 400 @/creds/ssh/key"))
            .exits(0)
            .without_warning();
    }
    assert_eq!(
        sandbox.attributes("creds/ssh/..data/key"),
        "400 1000610000:1337"
    );
    assert_eq!(sandbox.attributes("creds/ssh"), "2700 1000610000:1337");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_secret_that_only_root_can_read_names_the_cure() {
    let sandbox = Sandbox::new();
    let key = format!(
        "{}/key",
        Volume::new(&sandbox, "secret", &[("key", "k")]).current()
    );
    sandbox.chmod(&key, 0o400).mkdir("creds", 0o1777);
    let outcome = sandbox
        .podprep("prepare --copy @/secret:@/creds")
        .by_user(1000, &[1000])
        .fails(66, "source-unreadable");
    outcome
        .says("/secret/key is -r-------- 0:0")
        .says("fsGroup")
        .says("0440")
        .says("0444");
    assert!(sandbox.tree("creds").is_empty());
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_with_chown_alone_hands_over_and_can_run_again() {
    let sandbox = Sandbox::new();
    let mut volume = under_fs_group(&sandbox);
    let run = sandbox.podprep(
        "prepare --owner 1000 --home @/creds/home --mkdir ~/cache:mode=0750 --copy @/secret:~/.ssh",
    );
    let run = run
        .words("--copy @/secret/key:@/creds/other:owner=2000:3000,mode=0440")
        .with_capabilities("chown");
    run.succeeds();
    volume.rotate(&[("key", "new"), ("sub/key", "new")]);
    run.succeeds();

    assert_eq!(
        sandbox.tree("creds/home"),
        [".ssh/", ".ssh/key", ".ssh/sub/", ".ssh/sub/key", "cache/"]
    );
    assert_eq!(sandbox.read("creds/home/.ssh/sub/key"), "new");
    assert_eq!(
        [
            "home",
            "home/cache",
            "home/.ssh/sub",
            "home/.ssh/sub/key",
            "other"
        ]
        .map(|name| sandbox.attributes(&format!("creds/{name}"))),
        [
            "2700 1000:1337",
            "2750 1000:1337",
            "2700 1000:1337",
            "400 1000:1337",
            "440 2000:3000"
        ]
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_wrong_owner_is_repaired() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("key", "k")
        .podprep("prepare --owner 1000:1000 --copy @/key:@/out/ --mkdir @/out");
    run.succeeds();
    sandbox.chown("out/key", 1000, 5).chown("out", 7, 7);
    run.succeeds();
    assert_eq!(
        [sandbox.attributes("out"), sandbox.attributes("out/key")],
        ["700 1000:1000", "400 1000:1000"]
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn without_chown_another_owner_is_refused_with_the_cure() {
    let sandbox = Sandbox::new();
    sandbox.write("key", "k").mkdir("creds", 0o1777);
    for destination in ["@/creds/", "@/creds/new/"] {
        let run = || sandbox.podprep(&format!("prepare --owner 2000 --copy @/key:{destination}"));
        run()
            .by_user(1000, &[1000])
            .fails(73, "owner-refused")
            .says("CHOWN");
        run().with_capabilities("").fails(73, "owner-refused");
    }
    sandbox
        .podprep("prepare --mkdir @/creds:mode=0700")
        .by_user(1000, &[1000])
        .fails(73, "owner-refused")
        .says("subdirectory");
    assert!(sandbox.tree("creds").is_empty());
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_directory_that_the_uid_cannot_write_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("key", "k").mkdir("closed", 0o755);
    let outcome = sandbox
        .podprep("prepare --copy @/key:@/closed/new/")
        .by_user(1000, &[1000])
        .fails(73, "destination-unwritable");
    outcome
        .says("uid 1000 (groups 1000)")
        .says("/closed is drwxr-xr-x 0:0");
}

#[test]
fn an_unknown_owner_is_refused_before_anything_is_made() {
    let sandbox = Sandbox::new();
    sandbox
        .write("key", "k")
        .podprep("prepare --mkdir @/made --copy @/key:@/out:owner=no-such-user")
        .fails(77, "user-unknown");
    assert!(!sandbox.exists("made"));
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_volume_whose_fs_group_is_the_mark_of_a_taken_directory_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("key", "k")
        .mkdir("creds", 0o777)
        .chown("creds", 0, 65535)
        .chmod("creds", 0o3777);
    let run = sandbox.podprep("prepare --owner 1000 --copy @/key:@/creds/app/");
    run.reachable_by_all()
        .under("setpriv --groups=65535 --inh-caps=-all --bounding-set=-all,+chown")
        .succeeds();
    assert_eq!(
        [sandbox.attributes("creds"), sandbox.attributes("creds/app")],
        ["3777 0:65535", "2700 1000:65535"]
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn two_owners_can_share_a_directory() {
    let sandbox = Sandbox::new();
    for capabilities in ["chown", "chown", "chown,setuid"] {
        let run = sandbox
            .write("key", capabilities)
            .podprep("prepare --mkdir @/out:owner=2000:0,mode=0755");
        let run = run.words("--copy @/key:@/out/a:owner=1000:0 --copy @/key:@/out/b:owner=2000:0");
        run.with_capabilities(capabilities).succeeds();
    }
    assert_eq!(
        ["out", "out/a", "out/b"].map(|name| sandbox.attributes(name)),
        ["755 2000:0", "400 1000:0", "400 2000:0"]
    );
    assert_eq!(sandbox.read("out/a"), "chown,setuid");
}

#[test]
#[ignore = "needs root and setfacl: tests/all"]
fn a_default_acl_does_not_narrow_the_mode() {
    let sandbox = Sandbox::new();
    sandbox
        .write("key", "secret")
        .mkdir("out", 0o755)
        .program("setfacl -d -m u::rwx,g::-,o::- @/out")
        .succeeds();
    sandbox
        .podprep("prepare --copy @/key:@/out/:mode=0444,owner=1000:1000")
        .with_capabilities("chown")
        .succeeds();
    assert_eq!(sandbox.attributes("out/key"), "444 1000:1000");
}
