//! `--init`. The cases in `cases!` run against podprep and against Debian's tini.

use crate::support::*;
use std::io::{Read, Write};

type Init = fn(&Sandbox) -> Run<'_>;

fn podprep(sandbox: &Sandbox) -> Run<'_> {
    sandbox
        .podprep("run -q --init --")
        .under("env --default-signal")
}

fn tini(sandbox: &Sandbox) -> Run<'_> {
    sandbox.program("tini -s --").under("env --default-signal")
}

macro_rules! cases {
    ($($(#[$needs:meta])* $case:ident,)*) => {
        mod of_podprep {
            $(#[test] $(#[$needs])* fn $case() { super::$case(super::podprep) })*
        }
        mod of_tini {
            $(#[test] #[ignore = "needs root and tini: tests/all"] fn $case() { super::$case(super::tini) })*
        }
    };
}

cases! {
    the_exit_code_is_cmds_or_128_plus_the_signal,
    signals_are_forwarded_each_time,
    orphans_are_reaped_as_a_subreaper,
    #[ignore = "needs root: tests/all"]
    orphans_are_reaped_as_pid_1,
    cmd_gets_the_terminal_and_ctrl_c,
}

fn the_exit_code_is_cmds_or_128_plus_the_signal(init: Init) {
    let sandbox = Sandbox::new();
    for (script, code) in [
        ("true", 0),
        ("exit 255", 255),
        ("kill -KILL $$", 137),
        ("kill -34 $$", 162),
        ("kill -64 $$", 192),
        ("sleep 5 & exit 3", 3),
    ] {
        init(&sandbox).sh(script).output().exits(code);
    }
}

fn forwards(init: Init, signals: &[u32]) {
    let sandbox = Sandbox::new();
    let traps: String = signals
        .iter()
        .map(|number| format!("trap 'echo {number}' {number}; "))
        .collect();
    let running = init(&sandbox)
        .sh(&format!(
            "{traps} echo up; until [ -e @/end ]; do sleep 0.01; done"
        ))
        .spawn();
    let mut expected = "up\n".to_owned();
    for number in signals.iter().chain(signals) {
        running.until_it_says(&expected).signal(&number.to_string());
        expected += &format!("{number}\n");
    }
    running.until_it_says(&expected);
    sandbox.write("end", "");
    running.finish().exits(0).prints(&expected);
}

fn signals_are_forwarded_each_time(init: Init) {
    forwards(
        init,
        &[1, 2, 3, 10, 12, 13, 14, 15, 18, 20, 23, 28, 34, 35, 64],
    );
}

/// tini keeps these to itself, and dies of the first six.
#[test]
fn so_are_the_signals_that_tini_does_not_forward() {
    forwards(podprep, &[4, 5, 6, 7, 8, 11, 21, 22, 31]);
}

/// The orphan reports its new parent, and must then vanish from /proc, as a zombie would not.
const ORPHAN: &str =
    "(sh -c 'until [ -e @/orphaned ]; do sleep 0.01; done; grep PPid /proc/$$/status > @/parent' & echo $! > @/pid)
    touch @/orphaned; while [ -e /proc/$(cat @/pid) ]; do sleep 0.01; done; cat @/parent";

fn orphans_are_reaped_as_a_subreaper(init: Init) {
    let sandbox = Sandbox::new();
    let running = init(&sandbox).sh(ORPHAN).spawn();
    let pid = running.pid();
    running.finish().exits(0).prints(&format!("PPid:\t{pid}\n"));
}

fn orphans_are_reaped_as_pid_1(init: Init) {
    init(&Sandbox::new())
        .under("unshare --pid --fork --kill-child --mount-proc")
        .sh(ORPHAN)
        .succeeds()
        .prints("PPid:\t1\n");
}

fn cmd_gets_the_terminal_and_ctrl_c(init: Init) {
    let (sandbox, terminal) = (Sandbox::new(), open_terminal());
    let script =
        "trap 'exit 5' INT; read word; echo got-$word; for _ in $(seq 600); do sleep 0.1; done";
    let mut command = init(&sandbox)
        .under("setsid --ctty --wait")
        .sh(script)
        .command();
    let mut child = command
        .stdin(terminal.slave.try_clone().unwrap())
        .stdout(terminal.slave)
        .spawn()
        .unwrap();
    drop(command);
    let (mut keyboard, mut screen) = (std::fs::File::from(terminal.master), Vec::new());
    keyboard.write_all(b"typed\n").unwrap();
    while !screen.ends_with(b"got-typed") {
        let mut byte = [0];
        keyboard.read_exact(&mut byte).unwrap();
        screen.push(byte[0]);
    }
    keyboard.write_all(b"\x03").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(5));
}

#[test]
fn an_inherited_ignored_sigchld_does_not_lose_the_exit_code() {
    podprep(&Sandbox::new())
        .under("env --ignore-signal=CHLD")
        .arg("false")
        .output()
        .exits(1);
}

#[test]
#[ignore = "needs root: tests/all"]
fn the_parent_keeps_only_what_its_remaining_work_needs() {
    let sandbox = Sandbox::new();
    Volume::new(&sandbox, "in", &[("key", "k")]);
    for (options, uids, capabilities) in [
        ("--init --keep-caps KILL", "1000 1000 1000 1000", 0),
        ("--watch", "1000 1000 1000 1000", 0),
        ("--watch --owner 2000", "1000 0 2000 0", 0),
    ] {
        let running = sandbox
            .podprep("run --user 1000:1000 --copy")
            .arg(&format!("@/in:@/out{}", options.len()))
            .words(options)
            .sh("echo up; exec sleep 60")
            .spawn();
        let status = running.until_it_says("up\n").status();
        assert_eq!(
            [
                status_field(&status, "Uid"),
                status_field(&status, "Threads")
            ],
            [uids, "1"]
        );
        assert_eq!(
            status_field(&status, "CapPrm"),
            format!("{capabilities:016x}")
        );
        running.signal("TERM");
        running.finish().exits(143);
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_refused_signal_is_a_warning_and_supervision_goes_on() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .podprep("run --init setpriv --reuid=1000")
        .sh("echo up; until [ -e @/end ]; do sleep 0.01; done; exit 4");
    let running = run.with_capabilities("setuid").spawn();
    running
        .until_it_says("up\n")
        .signal("TERM")
        .until_it_says("warning[signal-refused]");
    sandbox.write("end", "");
    running.finish().exits(4);
}
