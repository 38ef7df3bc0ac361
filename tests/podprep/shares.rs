//! `--own` and `--seed` on file systems that refuse or ignore a change.

use crate::seed::image;
use crate::support::*;
use std::os::unix::fs::MetadataExt;

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn own_counts_no_change_that_was_ignored() {
    let sandbox = Sandbox::new();
    for index in 0..3 {
        sandbox.write(&format!("server/{index}"), "");
    }
    sandbox.chmod("server", 0o777);
    for policy in ["--chown-deny", "--chown-ignore"] {
        let run = sandbox.podprep("prepare --user 999 --own @/share");
        run.with_share(policy)
            .succeeds()
            .says("0 changed")
            .warns("entries-unwritable")
            .says("cannot write 3 entries");
    }
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn seed_takes_an_ignored_chown_for_a_refused_one() {
    for policy in ["--chown-deny", "--chown-ignore"] {
        let sandbox = image();
        sandbox.mkdir("server", 0o777);
        let run = |capabilities| {
            let run = sandbox.podprep("prepare --owner 999 --seed @/src:@/share");
            run.with_share(policy).with_capabilities(capabilities)
        };
        run("chown").fails(73, "owner-refused");
        assert_eq!(sandbox.tree("server"), [""; 0]);
        run("chown,setuid").succeeds();
        assert_eq!(sandbox.stat("server/app.conf").uid(), 999);
    }
}

#[test]
#[ignore = "needs root and bindfs: tests/all"]
fn another_uid_seeds_a_share_that_refuses_chmod_and_utimes() {
    let sandbox = image();
    sandbox.mkdir("server", 0o777);
    // As a CIFS mount does, it shows every file as root's and open to all.
    let policy = "--force-user=0 --perms=a+rwX --chmod-deny --chown-deny";
    let run = sandbox
        .podprep("prepare --seed @/src:@/share")
        .with_share(policy);
    let run = run.under("strace -f -o /dev/null --inject=utimensat:error=EPERM");
    run.by_user(999, &[999]).succeeds().without_warning();
    assert_eq!(sandbox.tree("server"), sandbox.tree("src"));
}

#[test]
#[ignore = "needs root and strace: tests/all"]
fn an_entry_with_an_unmapped_id_is_counted_and_the_rest_is_done() {
    let sandbox = Sandbox::new();
    sandbox
        .write("data/a", "")
        .write("data/b", "")
        .write("data/c", "");
    // The kernel's answer on an idmapped mount, which Debian 12's mount cannot make.
    let run = sandbox.podprep("prepare --own @/data:owner=999");
    let run = run.under("strace -o /dev/null --inject=fchownat:error=EOVERFLOW:when=1");
    run.succeeds()
        .says("3 changed")
        .warns("entries-unwritable")
        .says("1 entry");
}
