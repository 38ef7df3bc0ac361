use serde_json::json;

use super::example::{Example, assert_no_warning, baseline_namespace, failure_of};
use super::servers::{assert_cloned, start_git_with_secret};
use crate::harness::{Namespace, assert_contains};

fn example(namespace: &Namespace, saved: fn(&str) -> String) -> Example<'_> {
    let server = start_git_with_secret(namespace, saved);
    Example::load(
        namespace,
        "manifests/git-ssh.yaml",
        &[("git.example.com", &server)],
    )
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn git_clones_with_a_staged_key_even_one_saved_on_windows() {
    let namespace = baseline_namespace("git-ssh");
    let pod = example(&namespace, |key| key.trim_end().replace('\n', "\r\n")).start();
    assert_cloned(&namespace, &pod);
    assert_no_warning(&namespace, &pod);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn without_podprep_ssh_refuses_the_key() {
    let namespace = baseline_namespace("git-ssh-control");
    let mut example = example(&namespace, str::to_owned);
    example.without_podprep(
        json!([{"name": "ssh", "mountPath": "/root/.ssh"}, {"name": "work", "mountPath": "/work"}]),
    );
    assert_contains(
        &failure_of(&example.start(), "git"),
        "Permissions 0440 for '/root/.ssh/id_ed25519' are too open",
    );
}

/// docs/migrating.md names this among the cases that need no podprep.
#[test]
#[ignore = "needs a cluster: tests/all"]
fn without_podprep_ssh_accepts_roots_key_from_another_known_user() {
    let namespace = Namespace::restricted("git-ssh-nonroot");
    let mut example = example(&namespace, str::to_owned);
    example.without_podprep(json!([
        {"name": "ssh", "mountPath": "/home/git/.ssh"},
        {"name": "work", "mountPath": "/work"},
    ]));
    example.spec()["securityContext"]["runAsUser"] = json!(1000);
    example.spec()["securityContext"]["runAsNonRoot"] = json!(true);
    assert_cloned(&namespace, &example.start());
}
