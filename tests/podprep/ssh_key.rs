//! Keys that ssh will reject, and the option `text`.

use crate::support::*;

/// The same key as Windows, an editor or a YAML block can leave it.
fn spoilt(key: &str) -> [String; 4] {
    [
        key.replace('\n', "\r\n"),
        format!("\u{feff}{key}"),
        format!("\n{key}"),
        key.trim_end().to_owned(),
    ]
}

const FRAME: &str =
    "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----\n";

#[test]
fn a_spoilt_key_gets_a_warning_that_names_the_file_and_text() {
    let sandbox = Sandbox::new();
    for key in spoilt(FRAME) {
        sandbox
            .write("in/id", key)
            .podprep("prepare --strict --copy @/in:@/strict")
            .fails(65, "ssh-key-rejected");
        assert!(sandbox.tree("strict").is_empty());
        sandbox
            .podprep("prepare --copy @/in:@/out")
            .succeeds()
            .warns("ssh-key-rejected")
            .says("/out/id")
            .says("option text");
        sandbox
            .podprep("prepare --copy @/in:@/out:text")
            .succeeds()
            .without_warning();
        assert_eq!(sandbox.read("out/id"), FRAME);
    }
    sandbox
        .podprep("prepare --copy @/in:@/out:text,mode=0440")
        .succeeds()
        .warns("ssh-key-rejected")
        .says("0400");
}

#[test]
#[ignore = "needs ssh-keygen: tests/all"]
fn real_ssh_rejects_what_podprep_warns_of_and_accepts_it_after_text() {
    let sandbox = Sandbox::new();
    sandbox
        .program("ssh-keygen -q -t ed25519 -f @/key -N")
        .arg("")
        .succeeds();
    for key in spoilt(&sandbox.read("key")) {
        let load = |options: &str| {
            sandbox
                .write("in/id", &key)
                .podprep(&format!(
                    "run --copy @/in:@/out{options} ssh-keygen -y -f @/out/id"
                ))
                .output()
        };
        load("").exits(255).warns("ssh-key-rejected");
        load(":text").exits(0).says("ssh-ed25519 ");
    }
}

#[test]
#[ignore = "needs ssh-keygen: tests/all"]
fn the_end_of_a_key_is_judged_as_real_ssh_judges_it() {
    let sandbox = Sandbox::new();
    let make = sandbox.program("ssh-keygen -q -t ed25519 -f @/key -N");
    make.arg("").succeeds();
    let key = sandbox.read("key");
    for (ending, loads) in [
        (" \n", false),
        ("\ncomment", true),
        ("\n\n", true),
        ("", false),
    ] {
        sandbox.write("in/id", format!("{}{ending}", key.trim_end()));
        let run = sandbox.podprep("run --copy @/in:@/out ssh-keygen -y -f @/out/id");
        let outcome = run.output();
        assert_eq!(outcome.code == 0, loads, "{ending:?}");
        assert_eq!(
            outcome.stderr.contains("ssh-key-rejected"),
            !loads,
            "{ending:?}"
        );
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_key_for_a_uid_without_a_passwd_entry_gets_a_warning() {
    let sandbox = Sandbox::new();
    let run = |command: &str| {
        sandbox
            .write("in/id", FRAME)
            .podprep(command)
            .with_accounts("app:x:1000:0::/:\n", "")
            .succeeds()
    };
    run("run --user 4242 --copy @/in:@/a true")
        .warns("passwd-entry-missing")
        .says("--passwd");
    run("run --user 1000 --copy @/in:@/b true").without_warning();
    run("prepare --user 4242 --copy @/in:@/c").without_warning();
}
