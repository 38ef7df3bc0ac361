//! `--deny`, `--strict` and `--allow`: which warnings end a run.

use crate::support::*;

/// A run with two warnings, the variable's first.
fn warned<'a>(sandbox: &'a Sandbox, options: &str) -> Run<'a> {
    sandbox
        .podprep(&format!(
            "run --expect-uid 0-4000000000 {options} echo started"
        ))
        .env("PODPREP_TYPO", "1")
        .env("HOME", "@/gone")
}

#[test]
fn deny_makes_the_named_warning_an_error_and_no_other() {
    let sandbox = Sandbox::new();
    warned(&sandbox, "")
        .succeeds()
        .warns("unknown-variable")
        .warns("home-unusable")
        .prints("started\n");
    warned(&sandbox, "--deny home-unusable")
        .fails(77, "home-unusable")
        .warns("unknown-variable")
        .says("--allow home-unusable")
        .prints("");
    warned(&sandbox, "--deny not-in-memory").succeeds();
    warned(&sandbox, "--deny not-in-memory --deny unknown-variable").fails(2, "unknown-variable");
    warned(&sandbox, "")
        .env("PODPREP_DENY", "not-static,home-unusable")
        .fails(77, "home-unusable");
}

#[test]
fn allow_wins_over_deny_all() {
    let sandbox = Sandbox::new();
    warned(&sandbox, "--deny all").fails(2, "unknown-variable");
    warned(&sandbox, "--deny all --allow unknown-variable").fails(77, "home-unusable");
    warned(
        &sandbox,
        "--deny all --allow unknown-variable,home-unusable",
    )
    .succeeds()
    .without_warning();
}

#[test]
fn check_counts_a_denied_warning_as_a_fault() {
    let sandbox = Sandbox::new();
    let check = |options: &str| {
        sandbox
            .podprep(&format!(
                "check --workdir / --expect-uid 0-4000000000 {options}"
            ))
            .env("HOME", "@/gone")
            .output()
    };
    check("").exits(0).says("warning");
    check("--deny home-unusable").exits(1).says("fault");
}

#[test]
fn a_name_that_is_no_problem_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .podprep("run --deny everything true")
        .fails(2, "usage")
        .says("not-in-memory");
}
