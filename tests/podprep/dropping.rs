//! What a drop from root leaves behind: the standard streams, the groups and the account.

use crate::support::*;

const PASSWD: &str = "root:x:0:0:root:/root:/bin/sh\n# kept\napp:x:1000:1000::/:/bin/sh\n+::::::\n";
const GROUP: &str = "root:x:0:\ndisk:x:6:root\nweb:x:33:app\napp:x:1000:";
const LEAST: &str = "chown,setuid,setgid";

#[test]
#[ignore = "needs root and gosu: tests/all"]
fn the_user_can_reopen_roots_pipes() {
    let sandbox = Sandbox::new();
    let piped = |run: Run<'_>| {
        let script = "cat /dev/stdin >/dev/stdout && echo err >/dev/stderr";
        let output = run
            .sh(script)
            .after("echo in | \"$@\"; exit")
            .command()
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        (stdout, stderr)
    };
    for options in ["", "--init"] {
        let run = sandbox.podprep("run --user 1000:1000").words(options);
        let (stdout, stderr) = piped(run.with_capabilities(LEAST));
        assert!(
            stdout == "in\n" && stderr.ends_with("\nerr\n"),
            "{stdout}{stderr}"
        );
    }
    assert!(
        piped(sandbox.program("gosu 1000:1000"))
            .1
            .contains("Permission denied")
    );
    let without_chown = sandbox
        .podprep("run --strict --user 1000:1000")
        .with_capabilities("setuid,setgid");
    assert!(
        piped(without_chown)
            .1
            .contains("/dev/stdout: Permission denied")
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_file_a_named_fifo_and_a_device_stay_roots() {
    let sandbox = Sandbox::new();
    let setting = "mkfifo @/fifo; mknod %/null c 1 3; exec 0<>@/fifo 1>@/file 2>%/null";
    sandbox
        .podprep("run --user 1000:1000 id -u")
        .after(setting)
        .succeeds();
    assert_eq!(sandbox.read("file"), "1000\n");
    for name in ["fifo", "file", "%/null"] {
        assert!(sandbox.attributes(name).ends_with(" 0:0"), "{name}");
    }
}

#[test]
#[ignore = "needs root and Python: tests/all"]
fn the_terminal_goes_to_the_user_only_in_pid_1() {
    let sandbox = Sandbox::new();
    sandbox.write("%/terminal.py", "import pty, sys\npty.spawn(sys.argv[1:])");
    for (namespace, owner) in [("", "0"), ("unshare --pid --fork", "1000")] {
        let run = sandbox.podprep("run --quiet --user 1000:1000 stat -L -c %u /dev/stdout");
        let run = run.under("/usr/bin/python3 %/terminal.py").under(namespace);
        run.succeeds().prints(&format!("{owner}\r\n"));
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_runtimes_groups_are_kept_and_roots_own_never() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("shared", 0o770).chown("shared", 0, 1337);
    let run = |options: &str, groups: &str| {
        let run = sandbox.podprep("run").words(options).words("id -G");
        run.with_accounts(PASSWD, GROUP)
            .under(&format!("setpriv --groups={groups}"))
    };
    let given = "0,6,33,1337,2000";
    run("--user app --home @/shared --expect-gid 1337", given)
        .succeeds()
        .prints("1000 33 1337 2000\n");
    run("--user 7:8 --init", "0,6,1337")
        .succeeds()
        .prints("8 1337\n");
    let dropping = "--user app --keep-groups=false";
    run(dropping, given).succeeds().prints("1000 33\n");
    run(&format!("{dropping} --home @/shared"), given).fails(77, "home-unusable");
}

#[test]
#[ignore = "needs root: tests/all"]
fn group_0_is_given_only_where_it_is_written_or_is_the_accounts() {
    let sandbox = Sandbox::new();
    let passwd = "root:x:0:0::/:\nshift:x:1001:0::/:\n";
    for (spec, groups) in [("4242", "4242\n"), ("4242:0", "0\n"), ("shift", "0\n")] {
        let run = sandbox.podprep("run --user").arg(spec).words("id -G");
        let run = run.with_accounts(passwd, "root:x:0:\n");
        run.under("setpriv --groups=0").succeeds().prints(groups);
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_setuid_program_gains_nothing_unless_escalation_is_allowed() {
    let sandbox = Sandbox::new();
    sandbox.write("secret", "root's").chmod("secret", 0o400);
    // Only the test's own group can reach the program.
    sandbox.mkdir("%/bin", 0o750).chown("%/bin", 0, 4242);
    sandbox.install("/bin/cat".as_ref(), "%/bin/cat");
    sandbox.chmod("%/bin/cat", 0o4755);
    let run = |options: &str| {
        let run = sandbox.podprep("run --user 4242").words(options);
        run.words("%/bin/cat @/secret").output()
    };
    for way in ["", "--init"] {
        run(way).exits(1).says("Permission denied");
        let allowed = run(&format!("{way} --allow-escalation"));
        allowed.exits(0).prints("root's");
    }
}

/// A run whose /etc is a directory of the sandbox.
fn with_own_etc<'a>(sandbox: &'a Sandbox, arguments: &str) -> Run<'a> {
    if !sandbox.exists("%/etc") {
        sandbox
            .write("%/etc/passwd", PASSWD)
            .write("%/etc/group", GROUP);
    }
    sandbox
        .podprep(arguments)
        .with_mounts("mount --bind %/etc /etc")
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_adds_the_account_to_etc_and_loses_no_line() {
    let sandbox = Sandbox::new();
    let options =
        "--strict --user ${env:PUID:-1000}:${env:PGID:-1000} --passwd /etc/ --home @/home";
    let run = |command: &str, rest: &str| {
        let run = with_own_etc(&sandbox, &format!("{command} {options} {rest}"));
        run.env("PUID", "1234")
            .env("PGID", "4321")
            .with_capabilities(LEAST)
    };
    run("check", "").output().exits(1);
    for is_first in [true, false] {
        let outcome = run("run", "")
            .sh("echo $(id -un) $(id -gn) $USER ${LD_PRELOAD-none}")
            .succeeds();
        let outcome = outcome
            .without_warning()
            .prints("app1234 app1234 app1234 none\n");
        assert_eq!(outcome.stderr.contains("wrote the account"), is_first);
    }
    run("check", "").succeeds();
    assert_eq!(
        sandbox.read("%/etc/passwd"),
        sandbox.expand(&format!("{PASSWD}app1234:x:1234:4321::@/home:/bin/sh\n"))
    );
    assert_eq!(
        sandbox.read("%/etc/group"),
        format!("{GROUP}\napp1234:x:4321:\n")
    );
    assert_eq!(sandbox.tree("%/etc"), ["group", "passwd"]);
    assert_eq!(
        ["%/etc", "%/etc/passwd", "%/etc/group"].map(|name| sandbox.attributes(name)),
        ["755 0:0", "644 0:0", "644 0:0"]
    );
    with_own_etc(&sandbox, "check --user 99:99 --passwd /etc")
        .output()
        .exits(1)
        .says("not-staged");
}

#[test]
#[ignore = "needs root: tests/all"]
fn where_etc_is_closed_cmd_starts_with_a_warning() {
    let sandbox = Sandbox::new();
    let run =
        |user: &str| with_own_etc(&sandbox, &format!("run --user {user} --passwd /etc id -u"));
    let read_only = |run: Run<'_>| run.after("mount -o remount,bind,ro /etc").succeeds();
    run("7:7")
        .by_user(1000610000, &[0])
        .succeeds()
        .warns("passwd-not-visible");
    read_only(run("7:7"))
        .warns("passwd-not-visible")
        .prints("7\n");
    read_only(run("app")).without_warning();
    assert_eq!(sandbox.read("%/etc/passwd"), PASSWD);
}

#[test]
#[ignore = "needs root: tests/all"]
fn an_account_file_that_cannot_be_read_whole_is_not_replaced() {
    let sandbox = Sandbox::new();
    let run = with_own_etc(&sandbox, "run --user 7:7 --passwd /etc true").with_capabilities(LEAST);
    sandbox.chmod("%/etc/passwd", 0o000);
    run.fails(66, "source-unreadable");
    assert_eq!(sandbox.read("%/etc/passwd"), PASSWD);
}

#[test]
#[ignore = "needs root: tests/all"]
fn account_files_stay_roots_unless_they_are_in_the_users_own_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("key", "k");
    let prepare = |options: &str| {
        for command in ["prepare", "prepare", "check"] {
            sandbox
                .podprep(command)
                .words(options)
                .with_capabilities(LEAST)
                .succeeds();
        }
    };
    prepare("--user 7:7 --passwd @/a/etc --copy @/key:@/b/");
    prepare("--owner 7:7 --passwd @/c");
    assert_eq!(
        [
            "a/etc",
            "a/etc/passwd",
            "a/etc/group",
            "c",
            "c/passwd",
            "b/key"
        ]
        .map(|name| sandbox.attributes(name)),
        [
            "755 0:0", "444 0:0", "444 0:0", "755 0:0", "444 0:0", "400 7:7"
        ]
    );
    // Root with these capabilities could not reach them otherwise.
    prepare("--user 7:7 --home @/home --passwd ~/etc");
    prepare("--user 7:7 --copy @/key:@/d/app/ --passwd @/d/etc");
    assert!(sandbox.exists("home/etc/passwd") && sandbox.exists("d/etc/passwd"));
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_fix_for_an_unusable_home_cures_it() {
    let sandbox = Sandbox::new();
    let as_app = |home: &str| sandbox.podprep(&format!("prepare --user 1000:1000 --home {home}"));
    let as_uid = |home: &str, gid| {
        sandbox
            .podprep(&format!("prepare --home {home}"))
            .by_user(1000, &[gid])
    };
    sandbox
        .mkdir("a", 0o755)
        .mkdir("b", 0o755)
        .mkdir("c", 0o700)
        .mkdir("d", 0o700)
        .mkdir("d/home", 0o777);
    for (run, fix) in [
        (as_uid("@/b", 1000), "chown 1000 @/b"),
        (as_uid("@/c", 0), "chgrp 0 @/c && chmod g=u @/c"),
        (as_app("@/d/home"), "chmod a+x @/d"),
    ] {
        run.fails(77, "home-unusable").says(&sandbox.expand(fix));
        sandbox.program("").sh(fix).succeeds();
        run.succeeds();
    }
    as_app("@/a")
        .fails(77, "home-unusable")
        .says(&sandbox.expand("--own @/a"))
        .never_says("chgrp");
    as_app("@/a --own @/a").succeeds();

    let in_own_mounts = |run: Run<'_>| {
        let mounts = "mount -t tmpfs -o mode=700 tmpfs /root; mount -t tmpfs -o ro tmpfs /run";
        run.reachable_by_all()
            .with_mounts(mounts)
            .fails(77, "home-unusable")
    };
    in_own_mounts(as_app("/root"))
        .says("outside /root")
        .never_says("chgrp");
    in_own_mounts(as_app("/run/creds/home"))
        .says("--tmpfs")
        .never_says("--home");
}
