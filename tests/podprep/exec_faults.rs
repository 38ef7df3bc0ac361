//! Each reason why CMD cannot run is named for what it is, by `run` and by `doctor`.

use crate::support::*;

#[track_caller]
fn explained(sandbox: &Sandbox, command: &str, code: i32, problem: &str) -> Outcome {
    sandbox
        .podprep("doctor")
        .arg(command)
        .output()
        .exits(1)
        .says(&format!("[{problem}]"));
    sandbox
        .podprep("run --init")
        .arg(command)
        .fails(code, problem);
    sandbox.podprep("run").arg(command).fails(code, problem)
}

/// The machine's own `true`, which is linked dynamically, with some bytes changed.
fn altered_program(sandbox: &Sandbox, alter: impl FnOnce(&mut Vec<u8>)) {
    let mut program = std::fs::read("/bin/true").unwrap();
    alter(&mut program);
    sandbox.executable("%/app", program);
}

#[test]
fn a_crlf_shebang_also_behind_env() {
    let sandbox = Sandbox::new();
    for line in ["#!/bin/sh", "#!/usr/bin/env sh", "#! /bin/sh -e"] {
        sandbox.executable("%/app", format!("{line}\r\necho started\r\n"));
        explained(&sandbox, "%/app", 127, "crlf-shebang")
            .says("dos2unix")
            .says("\\r'");
    }
}

#[test]
fn a_missing_interpreter() {
    let sandbox = Sandbox::new();
    sandbox.executable("%/app", "#!/no/such/bash -e\n");
    explained(&sandbox, "%/app", 127, "interpreter-missing").says("/no/such/bash");
    sandbox.executable("%/app", "#!/usr/bin/env no-such-python\n");
    sandbox
        .podprep("doctor %/app")
        .output()
        .says("[interpreter-missing]")
        .says("no-such-python");
}

#[test]
fn a_missing_elf_loader() {
    let sandbox = Sandbox::new();
    altered_program(&sandbox, |program| {
        let loader = program
            .windows(4)
            .position(|bytes| bytes == b"/ld-")
            .unwrap();
        program[loader + 1] = b'X';
    });
    explained(&sandbox, "%/app", 127, "loader-missing")
        .says("/Xd-")
        .says("statically");
    sandbox.executable("%/script", sandbox.expand("#!%/app\n"));
    explained(&sandbox, "%/script", 127, "loader-missing");
}

#[test]
fn the_wrong_architecture_names_both() {
    let sandbox = Sandbox::new();
    let [amd64, arm64] = ["x86_64 (amd64)", "aarch64 (arm64)"];
    let (machine, built_for, own) = if cfg!(target_arch = "aarch64") {
        (62, amd64, arm64)
    } else {
        (183, arm64, amd64)
    };
    // An ELF version that no emulator is registered for, so that the kernel refuses it on any
    // machine.
    altered_program(&sandbox, |program| (program[18], program[6]) = (machine, 9));
    explained(&sandbox, "%/app", 126, "wrong-architecture")
        .says(&format!("built for {built_for}, and this machine is {own}"));
}

#[test]
fn a_file_that_is_no_program() {
    let sandbox = Sandbox::new();
    sandbox.executable("%/app", "echo started\n");
    explained(&sandbox, "%/app", 126, "exec-failed")
        .says("#!")
        .prints("");
    sandbox.executable("%/app", "\u{feff}#!/bin/sh\n");
    explained(&sandbox, "%/app", 126, "exec-failed").says("byte order mark");
}

#[test]
fn no_execute_bit_a_directory_and_a_fifo() {
    let sandbox = Sandbox::new();
    sandbox
        .write("%/app", "#!/bin/sh\n")
        .program("mkfifo -m 755 %/pipe")
        .succeeds();
    explained(&sandbox, "%/app", 126, "command-not-executable")
        .says("-rw-r--r--")
        .says("chmod");
    explained(&sandbox, "%/pipe", 126, "command-not-executable");
    explained(&sandbox, "/usr", 126, "command-is-directory");
}

#[test]
fn a_whole_command_line_as_one_argument_is_not_echoed() {
    let sandbox = Sandbox::new();
    for line in ["echo --password=hunter2", "/bin/echo --password=hunter2"] {
        explained(&sandbox, line, 127, "command-not-split").never_says("hunter2");
    }
}

#[test]
fn not_found_shows_path_or_the_dangling_link() {
    let sandbox = Sandbox::new();
    explained(&sandbox, "no-such-program", 127, "command-not-found")
        .says("PATH is /usr/local/bin:");
    explained(&sandbox, "", 127, "command-not-found");
    explained(
        sandbox.link("app", "gone"),
        "@/app",
        127,
        "command-not-found",
    )
    .says("link to gone");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_noexec_mount() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .executable("%/bin/app", "#!/bin/sh\n")
        .podprep("run %/bin/app");
    run.with_mounts("mount --bind -o noexec %/bin %/bin")
        .fails(126, "noexec-mount");
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_parent_that_the_final_uid_cannot_enter() {
    let sandbox = Sandbox::new();
    sandbox
        .executable("%/home/bin/app", "#!/bin/sh\n")
        .chmod("%/home", 0o700);
    let cause = sandbox.expand("%/home is drwx------ 0:0");
    sandbox
        .podprep("run %/home/bin/app")
        .by_user(1000, &[0])
        .fails(126, "command-unreachable")
        .says(&cause);
    sandbox
        .podprep("run --user 1000:0 app")
        .env("PATH", "%/home/bin")
        .fails(127, "command-not-found")
        .says(&cause);
}
