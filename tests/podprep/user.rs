//! `--user` and `--keep-caps`.

use crate::support::*;

const PASSWD: &str = "root:x:0:0:root:/root:/bin/sh
# app:x:5:5::/comment:/bin/sh
app:x:1000:1001:App:/home/app:/bin/sh
app:x:1002:1002:Second of that name:/second:/bin/sh
twin:x:1000:1003:Second of that uid:/twin:/bin/sh
2000:x:2001:2001:Named by digits:/digits:/bin/sh
last:x:3000:3000::/last:/bin/sh";
const GROUP: &str =
    "root:x:0:\napp:x:1001:\nstaff:x:50:other,app\nweb:x:33:twin,last\n60:x:61:\naudio:x:29:app";
const SHOW: &str = "grep -E '^(Uid|Gid|Groups):' /proc/self/status; echo $HOME";

#[test]
#[ignore = "needs root and gosu: tests/all"]
fn user_specs_mean_what_they_mean_to_gosu() {
    let sandbox = Sandbox::new();
    // A number with no account is left out: gosu would keep it in group 0.
    let specs = "app twin last root 0 1000 app: app:staff app:50 app:60 app:4242 1000:1000 4242:web 4242:4343 0:staff 001000";
    for spec in specs.split(' ') {
        let gosu = sandbox
            .program("gosu")
            .arg(spec)
            .sh(SHOW)
            .env("HOME", "/old")
            .with_accounts(PASSWD, GROUP)
            .succeeds();
        let podprep = sandbox
            .podprep("run --user")
            .arg(spec)
            .sh(SHOW)
            .env("HOME", "/old")
            .with_accounts(PASSWD, GROUP)
            .succeeds();
        assert_eq!(podprep.stdout, gosu.stdout, "{spec}");
    }
    for spec in [
        "ap",
        "APP",
        "app:nosuch",
        "nosuch:staff",
        "-1",
        " app",
        "99999999999",
    ] {
        let gosu = sandbox
            .program("gosu")
            .arg(spec)
            .words("echo started")
            .with_accounts(PASSWD, GROUP)
            .output();
        let podprep = sandbox
            .podprep("run")
            .arg(&format!("--user={spec}"))
            .words("echo started")
            .with_accounts(PASSWD, GROUP)
            .output();
        assert!(
            gosu.code != 0 && podprep.code != 0 && podprep.stdout.is_empty(),
            "{spec}: {gosu:?} {podprep:?}"
        );
    }
}

#[test]
fn a_mistyped_user_never_runs() {
    let sandbox = Sandbox::new();
    for spec in ["no-such-user", "0:no-such-group"] {
        sandbox
            .podprep(&format!("run --user {spec} echo started"))
            .fails(77, "user-unknown")
            .prints("");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn account_files_may_be_missing_or_untidy_and_a_broken_line_never_means_root() {
    let sandbox = Sandbox::new();
    let passwd = "\r\nblank:x:::\r\nword:x:abc:0::/:\r\nshort\r\nminus:x:-1:0::/:\r\nhuge:x:4294967296:0::/:\r\napp:x:1000:1000::/tmp\r\n";
    let run = |spec: &str| {
        sandbox
            .podprep("run --user")
            .arg(spec)
            .sh("echo $(id -u) $(id -G) $HOME")
            .with_accounts(passwd, "bad:x::app\r\nweb:x:33:app\r\n")
    };
    for name in ["blank", "word", "short", "minus", "huge", "app:bad"] {
        run(name).fails(77, "user-unknown").prints("");
    }
    run("app").succeeds().prints("1000 1000 33 /tmp\n");
    sandbox
        .podprep("run --user 7:8 id -G")
        .with_mounts("mount -t tmpfs tmpfs /etc")
        .succeeds()
        .prints("8\n");
}

#[test]
#[ignore = "needs root: tests/all"]
fn started_as_anyone_else_it_carries_on() {
    let sandbox = Sandbox::new();
    let run = || {
        sandbox.podprep("run --strict --allow home-unusable --user 1000:1000 --keep-caps NET_BIND_SERVICE id -u")
    };
    run()
        .by_user(1000, &[1000])
        .succeeds()
        .prints("1000\n")
        .never_says("staying");
    run()
        .by_user(1000610000, &[0])
        .succeeds()
        .prints("1000610000\n")
        .says("staying uid 1000610000");
}

#[test]
#[ignore = "needs root: tests/all"]
fn three_capabilities_are_enough_to_stage_judge_and_drop_again_and_again() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("roots", 0o700).mkdir("creds", 0o1777);
    for content in ["old", "new"] {
        sandbox
            .write("in/sub/key", content)
            .chmod("in/sub/key", 0o400);
        let run = sandbox.podprep("run --user app --home @/roots --home @/creds/home --workdir @/roots --workdir ~ --copy @/in:~/.ssh cat .ssh/sub/key");
        run.with_accounts(PASSWD, GROUP)
            .with_capabilities("chown,setuid,setgid")
            .succeeds()
            .prints(content)
            .without_warning();
    }
    assert_eq!(
        sandbox.tree("creds/home"),
        [".ssh/", ".ssh/sub/", ".ssh/sub/key"]
    );
    assert_eq!(
        [
            sandbox.attributes("creds/home/.ssh"),
            sandbox.attributes("creds/home/.ssh/sub/key")
        ],
        ["700 1000:1001", "400 1000:1001"]
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn every_capability_goes_but_those_that_are_kept() {
    let sandbox = Sandbox::new();
    let sets = |options: &str| {
        // Inheritable, as older container runtimes leave them.
        let status = sandbox
            .podprep(&format!("run {options} cat /proc/self/status"))
            .under("setpriv --inh-caps=+chown")
            .succeeds()
            .stdout;
        ["CapInh", "CapPrm", "CapEff", "CapAmb"]
            .map(|set| u64::from_str_radix(&status_field(&status, set), 16).unwrap())
    };
    for way in ["", "--init"] {
        assert_eq!(sets(&format!("{way} --user 1000:1000")), [0; 4]);
        assert_eq!(
            sets(&format!(
                "{way} --user 1000:1000 --keep-caps net_bind_service,CAP_KILL"
            )),
            [1 << 10 | 1 << 5; 4]
        );
        assert_eq!(
            sets(&format!("{way} --user 0 --keep-caps KILL")),
            [1 << 5; 4]
        );
    }
    let as_root = sandbox
        .podprep("run --user 0 --keep-caps CHOWN cat /proc/self/status")
        .with_capabilities("chown,setuid,setgid");
    assert_eq!(
        status_field(&as_root.succeeds().stdout, "CapEff"),
        "0000000000000001"
    );
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_cannot_be_regained_unless_that_was_asked_for() {
    let sandbox = Sandbox::new();
    let regain = |options: &str| {
        sandbox.podprep(&format!(
            "run --user 1000:1000 {options} setpriv --reuid=0 id -u"
        ))
    };
    assert_ne!(regain("").output().prints("").code, 0);
    assert_ne!(
        regain("")
            .under("setpriv --securebits=+no_setuid_fixup")
            .output()
            .prints("")
            .code,
        0
    );
    regain("--keep-caps SETUID").succeeds().prints("0\n");
}

#[test]
#[ignore = "needs root: tests/all"]
fn root_without_the_capabilities_refuses_to_go_on() {
    let sandbox = Sandbox::new();
    for capabilities in ["", "setgid", "setuid"] {
        let run = sandbox
            .podprep("run --user 1000:1000 echo started")
            .with_capabilities(capabilities);
        run.fails(77, "privilege-drop-failed")
            .says("SETUID and SETGID")
            .prints("");
    }
    let run = sandbox
        .podprep("run --user 1000 --keep-caps NET_RAW echo started")
        .with_capabilities("setuid,setgid");
    run.fails(77, "privilege-drop-failed")
        .says("NET_RAW")
        .prints("");
}
