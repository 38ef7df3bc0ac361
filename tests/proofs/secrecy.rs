//! No secret is in a log, an error, the termination message or an argument list, however the run
//! ends.
//!
//! `faults` looks for the same marker after each injected error.

use crate::harness::MARKER;
use crate::support::{Outcome, Run, Sandbox, Server, Volume};
use std::fs;
use std::io::Write;

const STYLES: [&str; 6] = [
    "-q",
    "",
    "-v",
    "-q --log-format=json",
    "--log-format=json",
    "-v --log-format=json",
];

/// Every kind of use, ahead of what goes wrong.
const USES: &str = "--copy=@/src:@/out/copy --concat=@/src/key,@/src/key:@/out/joined:text \
                    --template=@/src/template:@/out/filled --export=KEY=@/src/key";

/// What is said, and the rest of a command line that has it said. URL is a server that answers with
/// the secret.
const ENDINGS: [(&str, &str); 25] = [
    ("usage", "--bogus=hunter2 true"),
    ("usage", "--wait=http://user:hunter2@127.0.0.1/ true"),
    ("usage", "--wait=https://127.0.0.1/?token=hunter2 true"),
    ("source-missing", "--copy=@/missing:@/out/x true"),
    (
        "source-missing",
        "--template=@/bad/missing-file:@/out/x true",
    ),
    ("source-empty", "--copy=@/src:@/out/x:include=nothing true"),
    ("source-escapes", "--copy=@/links:@/out/x true"),
    ("template-invalid", "--template=@/bad/unset:@/out/x true"),
    ("template-invalid", "--template=@/bad/unclosed:@/out/x true"),
    ("not-text", "--copy=@/bad/utf16:@/out/x:text true"),
    ("export-invalid", "--export=X=@/bad/nul true"),
    ("export-invalid", "--export=X=@/bad/large true"),
    ("limit-exceeded", "--template=@/bad/large:@/out/x true"),
    (
        "ssh-key-rejected",
        "--copy=@/bad/ssh-key:@/out/x:mode=0644 --deny=ssh-key-rejected true",
    ),
    ("destination-conflict", "--copy=@/src/key:@/out/joined true"),
    ("destination-in-source", "--copy=@/src/key:@/src/x true"),
    (
        "destination-unwritable",
        "--copy=@/src/key:@/bad/nul/x true",
    ),
    ("workdir-unusable", "--workdir=@/missing true"),
    ("never-changes", "--watch true"),
    (
        "wait-timeout",
        "--wait=URL?token=hunter2 --timeout=50ms true",
    ),
    (
        "wait-timeout",
        "--wait=file://@/src/key --wait=URL --timeout=50ms --on-timeout=continue true hunter2",
    ),
    ("shutdown-failed", "--shutdown-url=URL?token=hunter2 true"),
    ("command-not-found", "no-such-program --password=hunter2"),
    (
        "command-not-found",
        "--init no-such-program --password=hunter2",
    ),
    (
        "command-not-executable",
        "--allow=not-in-memory --copy=@/src/key:%/key %/key",
    ),
];

fn secrets() -> Sandbox {
    let sandbox = Sandbox::new();
    Volume::new(
        &sandbox,
        "src",
        &[
            ("key", "hunter2\n"),
            ("template", "hunter2 ${file:key} ${env:SECRET}"),
        ],
    );
    let fence = |word: &str| format!("-----{word} OPENSSH PRIVATE KEY-----");
    sandbox
        .write("bad/missing-file", "hunter2 ${file:key} hunter2")
        .write("bad/unset", "hunter2 ${env:SECRET} ${env:UNSET} hunter2")
        .write("bad/unclosed", "${env:hunter2\n")
        .write("bad/utf16", b"\xff\xfehunter2")
        .write("bad/nul", "hunter2\0hunter2")
        .write("bad/large", MARKER.repeat(200_000))
        .write(
            "bad/ssh-key",
            format!("{}\r\nhunter2\r\n{}", fence("BEGIN"), fence("END")),
        )
        .link("links/key", "@/bad/nul");
    sandbox
}

fn podprep<'a>(sandbox: &'a Sandbox, command: &str, style: &str) -> Run<'a> {
    let _ = fs::remove_dir_all(sandbox.path("out"));
    sandbox.write("termination-log", "");
    let run = sandbox.podprep(command).words(style).env("SECRET", MARKER);
    run.env("PODPREP_TERMINATION_LOG", "@/termination-log")
}

/// As text, or as a list of bytes in Rust's debug notation.
fn leaks(sandbox: &Sandbox, outcome: &Outcome) -> bool {
    let said = format!(
        "{}{}{}",
        outcome.stdout,
        outcome.stderr,
        sandbox.read("termination-log")
    );
    said.contains(MARKER)
        || said.contains(format!("{:?}", MARKER.as_bytes()).trim_matches(['[', ']']))
}

#[test]
fn no_ending_shows_a_secret() {
    let (sandbox, server) = (secrets(), Server::closed());
    server.serve(|mut stream| {
        drop(stream.write_all(b"HTTP/1.1 503 hunter2\r\nToken: hunter2\r\n\r\nhunter2"))
    });
    for style in STYLES {
        let outcome = podprep(&sandbox, "run", style)
            .words(USES)
            .arg("true")
            .succeeds();
        assert!(!leaks(&sandbox, &outcome), "{outcome:?}");
        assert_eq!(sandbox.read("out/filled"), "hunter2 hunter2 hunter2");
        for (problem, rest) in ENDINGS {
            let rest = rest.replace("URL", &server.url("/"));
            let outcome = podprep(&sandbox, "run", style)
                .words(USES)
                .words(&rest)
                .output();
            assert!(
                outcome.stderr.contains(problem) && !leaks(&sandbox, &outcome),
                "{style} {rest}: {outcome:?}"
            );
            assert!(
                outcome.code == 0 || sandbox.read("termination-log").contains(problem),
                "{rest}"
            );
        }
    }
}

#[test]
fn check_and_doctor_show_no_secret() {
    let sandbox = secrets();
    sandbox
        .write("stale/key", "hunter2, but another")
        .chmod("stale/key", 0o400);
    for format in ["--format=text", "--format=json"] {
        let check = podprep(&sandbox, "check -v", format)
            .arg("--copy=@/src:@/stale")
            .output()
            .exits(1)
            .says("key");
        let doctor = podprep(&sandbox, "doctor -v", format)
            .words("@/src/key hunter2")
            .output()
            .exits(1)
            .says("key");
        assert!(
            !leaks(&sandbox, &check) && !leaks(&sandbox, &doctor),
            "{check:?} {doctor:?}"
        );
    }
}

#[test]
fn a_watch_shows_no_secret_and_no_argument_list_holds_one() {
    for style in STYLES {
        let sandbox = secrets();
        let mut volume = Volume::new(&sandbox, "watched", &[("template", "hunter2")]);
        let running = podprep(&sandbox, "run", style)
            .words(USES)
            .words("--watch --template=@/watched/template:@/out/watched")
            // A pid file that is a secret by mistake.
            .words("--reload-signal=HUP --reload-pidfile=@/src/key")
            .sh("echo CMD runs; exec sleep 600")
            .spawn();
        for pid in [running.until_it_says("CMD runs").pid(), running.child_pid()] {
            let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap();
            assert!(!arguments.contains(MARKER), "{arguments}");
        }
        volume.rotate(&[("template", "hunter2 again")]);
        running.until_it_says("signal-refused");
        volume.rotate(&[("template", "${file:hunter2")]);
        running.until_it_says("refresh-failed").signal("TERM");
        let outcome = running.finish();
        assert!(!leaks(&sandbox, &outcome), "{outcome:?}");
    }
}

#[test]
fn control_a_cmd_that_tells_is_caught() {
    let sandbox = secrets();
    for script in ["echo $KEY", "echo $KEY >&2", "echo $KEY >@/termination-log"] {
        assert!(leaks(
            &sandbox,
            &podprep(&sandbox, "run", "")
                .words(USES)
                .sh(script)
                .succeeds()
        ));
    }
}
