//! Debian has no su-exec. These values are those of its source, github.com/ncopa/su-exec.

use super::program::Program;
use crate::support::*;

#[test]
#[ignore = "needs root: tests/all"]
fn ids_groups_and_home_follow_the_spec() {
    let su_exec = Program::podprep("su-exec");
    let passwd = "root:x:0:0::/root:\napp:x:1000:1001::/home/app:\n";
    let group = "root:x:0:\napp:x:1001:\naudio:x:29:app\n";
    for (spec, uid, gid, groups, home) in [
        ("app", 1000, 1001, "29 1001", "/home/app"),
        ("app:", 1000, 1001, "29 1001", "/home/app"),
        ("1000", 1000, 1001, "29 1001", "/home/app"),
        ("app:audio", 1000, 29, "29", "/home/app"),
        ("4321", 4321, 77, "77", "/"),
        ("4321:8", 4321, 8, "8", "/"),
        ("root", 0, 0, "0", "/root"),
    ] {
        let run = su_exec.run(spec).env("HOME", "/before");
        let run = run.sh("echo Home: $HOME; cat /proc/self/status");
        let run = run.with_accounts(passwd, group);
        let status = run
            .under("setpriv --regid=77 --groups=78")
            .succeeds()
            .stdout;
        let names = ["Uid", "Gid", "Groups", "Home", "NoNewPrivs"];
        let [uids, gids] = [uid, gid].map(|id| format!("{id} {id} {id} {id}"));
        assert_eq!(
            names.map(|name| status_field(&status, name)),
            [&uids, &gids, groups, home, "0"],
            "{spec}"
        );
    }
}

#[test]
fn every_failure_exits_1() {
    let su_exec = Program::podprep("su-exec");
    for arguments in [
        "",
        "root",
        "--help",
        "no-such-user true",
        "0:no-such-group true",
        "0 no-such-program",
    ] {
        su_exec.run(arguments).output().exits(1);
    }
}
