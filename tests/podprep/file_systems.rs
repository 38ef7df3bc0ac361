//! Staging on old kernels, under old seccomp profiles, and on shares that refuse `chown`.

use crate::support::*;

/// The kernel itself answers these calls with this error.
fn refusing<'a>(run: Run<'a>, calls: &str, errno: &str) -> Run<'a> {
    run.under(&format!(
        "strace -f -o /dev/null --inject={calls}:error={errno}"
    ))
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn user_stages_two_destinations_without_the_newer_calls() {
    for errno in ["ENOSYS", "EPERM"] {
        let sandbox = Sandbox::new();
        sandbox.mkdir("out", 0o1777);
        for content in ["first", "second"] {
            let run = sandbox
                .write("in/sub/key", content)
                .write("in/key", content)
                .podprep("run --user 1000:1000 --copy @/in:@/out/a --copy @/in:@/out/b")
                .words("cat @/out/b/sub/key");
            refusing(run, "faccessat2,statx,renameat2,flock", errno)
                .with_capabilities("chown,setuid,setgid")
                .succeeds()
                .prints(content);
        }
        assert_eq!(sandbox.tree("out/a"), ["key", "sub/", "sub/key"]);
    }
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn mounts_are_told_apart_without_statx() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a", "old")
        .write("in/z", "old")
        .mkdir("one", 0o755)
        .mkdir("two", 0o755);
    let run = |mounts: &str| {
        let run = sandbox.podprep("prepare --copy @/in:@/one --copy @/in:@/two");
        refusing(run.with_mounts(mounts), "statx", "ENOSYS").output()
    };
    run("mount --bind @/one @/one; mount --bind @/two @/two").exits(0);
    assert_eq!(sandbox.tree("two"), ["a", "z"]);
    sandbox.write("in/a", "new").write("in/z", "new");
    run("mount --bind @/two/z @/two/z")
        .fails(73, "destination-unwritable")
        .says("mount point");
    assert_eq!(sandbox.read("one/a"), "old");
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn on_a_share_that_refuses_chown_things_are_made_as_the_user() {
    let sandbox = Sandbox::new();
    sandbox.write("in/sub/key", "k").mkdir("server", 0o777);
    let run = |options: &str, capabilities| {
        sandbox
            .podprep(options)
            .with_share("--chown-deny --chgrp-deny")
            .with_capabilities(capabilities)
            .output()
    };
    let job = "run --user 1000:1000 --mkdir @/share/new:mode=0750 --copy @/in:@/share/creds \
        --copy @/in:@/local true";
    for _ in 0..2 {
        run(job, "chown,setuid,setgid,dac_override").exits(0);
        run(job, "chown,setuid,setgid").exits(0);
    }
    assert_eq!(
        sandbox.tree("server"),
        ["creds/", "creds/sub/", "creds/sub/key", "new/"]
    );
    assert_eq!(sandbox.attributes("server/new"), "750 1000:1000");
    assert_eq!(sandbox.attributes("server/creds/sub/key"), "400 1000:1000");

    run("prepare --owner 1000 --mkdir @/share/other", "chown")
        .fails(73, "owner-refused")
        .says("the fuse file system at ")
        .never_says("capabilities.add");
}

#[test]
#[ignore = "needs root: tests/all"]
fn an_id_that_the_user_namespace_lacks_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("key", "k");
    for (options, id) in [
        ("--owner 70000 --copy @/key:@/copy", "uid 70000"),
        ("--owner 0:70001 --mkdir @/new", "gid 70001"),
    ] {
        sandbox
            .podprep("prepare")
            .words(options)
            .under("unshare --map-root-user")
            .fails(73, "owner-refused")
            .says(&format!("{id} is not mapped"))
            .never_says("capabilities.add");
    }
}
