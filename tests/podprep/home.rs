//! `--home`, `--workdir`, and the ones that are inherited.

use crate::support::*;

#[test]
fn the_first_usable_home_wins_and_is_made_if_need_be() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let run = sandbox.podprep(
        "run --home @/file --home @/file/below --home @/new/home --home @/unused printenv HOME",
    );
    run.succeeds().prints(&sandbox.expand("@/new/home\n"));
    assert_eq!(
        (sandbox.mode("new/home"), sandbox.exists("unused")),
        (0o700, false)
    );
}

#[test]
fn the_first_enterable_workdir_wins() {
    let sandbox = Sandbox::new();
    let run = sandbox.podprep("run --home @/home --workdir @/missing --workdir ~ --workdir /");
    run.words("printenv PWD")
        .succeeds()
        .prints(&sandbox.expand("@/home\n"));
    sandbox
        .podprep("run --workdir @/home pwd -P")
        .succeeds()
        .prints(&sandbox.expand("@/home\n"));
    sandbox
        .podprep("run --workdir @/missing true")
        .fails(77, "workdir-unusable")
        .says("/missing does not exist");
}

#[test]
fn a_tilde_without_home_is_the_inherited_one() {
    let sandbox = Sandbox::new();
    sandbox
        .write("key", "k")
        .podprep("prepare --copy @/key:~/.ssh/")
        .env("HOME", "@/home")
        .succeeds()
        .without_warning();
    assert_eq!(sandbox.tree("home"), [".ssh/", ".ssh/key"]);
    sandbox
        .podprep("prepare --copy @/key:~/x")
        .env("HOME", "relative")
        .fails(77, "home-unusable");
}

#[test]
fn a_home_that_is_missing_is_a_warning_only_where_an_identity_is_expected() {
    let sandbox = Sandbox::new();
    let run = |options: &str| {
        let run = sandbox.podprep("run").words(options).arg("true");
        run.env("HOME", "@/gone")
    };
    run("--strict").succeeds().without_warning();
    let expecting = format!("--expect-uid {}", uid());
    run(&expecting).succeeds().warns("home-unusable");
    run(&format!("{expecting} --strict")).fails(77, "home-unusable");
}

fn distroless_home(sandbox: &Sandbox) -> String {
    sandbox
        .mkdir("home/nonroot", 0o700)
        .mkdir("home/nonroot/app", 0o755)
        .chown("home/nonroot", 65532, 65532);
    sandbox
        .mkdir("creds", 0o1777)
        .expand("cause: @/home/nonroot is drwx------ 65532:65532")
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_refusal_names_the_component_its_owner_and_mode_the_uid_and_the_cure() {
    let sandbox = Sandbox::new();
    let cause = distroless_home(&sandbox);
    sandbox.link("alias", "home/nonroot/app");
    for (options, problem) in [
        ("--workdir @/home/nonroot/app", "workdir-unusable"),
        ("--workdir @/alias", "workdir-unusable"),
        ("--home @/home/nonroot", "home-unusable"),
        ("--home @/home/nonroot/app", "home-unusable"),
    ] {
        let outcome = sandbox
            .podprep("prepare")
            .words(options)
            .by_user(1000610000, &[0, 1337])
            .fails(77, problem);
        outcome
            .says("uid 1000610000 (groups 0, 1337)")
            .says(&cause)
            .says("add a fallback");
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_cwd_and_home_that_cannot_be_entered_get_a_warning_or_a_fallback() {
    let sandbox = Sandbox::new();
    let cause = distroless_home(&sandbox);
    let run = |options: &str| {
        sandbox
            .podprep(options)
            .cwd("home/nonroot")
            .env("HOME", "@/home/nonroot")
            .by_user(1000610000, &[0])
    };
    run("run true")
        .succeeds()
        .warns("workdir-unusable")
        .warns("home-unusable")
        .says(&cause)
        .says("chmod g=u");
    let outcome =
        run("run --home @/home/nonroot --home @/creds/home --workdir @/home/nonroot --workdir ~")
            .sh("touch x; echo ~")
            .succeeds();
    outcome
        .without_warning()
        .prints(&sandbox.expand("@/creds/home\n"));
    assert!(sandbox.exists("creds/home/x"));
}

#[test]
#[ignore = "needs root and setfacl: tests/all"]
fn the_kernel_decides_and_not_the_mode_bits() {
    let sandbox = Sandbox::new();
    sandbox
        .mkdir("by-acl", 0o700)
        .mkdir("read-only", 0o777)
        .program("setfacl -m u:1000:rwx @/by-acl")
        .succeeds();
    let run = sandbox.podprep("run --home @/read-only --home @/by-acl printenv HOME");
    let run = run
        .with_mounts("mount --bind -o ro @/read-only @/read-only")
        .by_user(1000, &[1000]);
    run.succeeds().prints(&sandbox.expand("@/by-acl\n"));
}
