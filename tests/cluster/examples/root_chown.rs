use serde_json::json;

use super::example::{Example, assert_no_warning, baseline_namespace};
use super::servers::{pgpass_of, start_postgres};
use crate::harness::{Namespace, Pod, assert_contains};

fn example(namespace: &Namespace) -> Example<'_> {
    for user in ["web", "worker"] {
        namespace.set_secret(&format!("{user}-pgpass"), &[(".pgpass", &pgpass_of(user))]);
    }
    Example::load(namespace, "manifests/root-chown.yaml", &[])
}

#[track_caller]
fn assert_each_has_only_its_own(pod: &Pod, database: &str) {
    for (user, uid, other) in [("web", 1000, "worker"), ("worker", 2000, "web")] {
        let login = [
            "psql",
            "--no-password",
            "-h",
            database,
            "-U",
            user,
            "-Atc",
            "select user",
        ];
        assert_eq!(pod.exec(user, &login).success(), format!("{user}\n"));
        let modes = pod
            .sh(
                user,
                &format!("cd /run/db/{user}; stat -c '%a %u:%g' . .pgpass"),
            )
            .success();
        assert_eq!(modes, format!("700 {uid}:{uid}\n400 {uid}:{uid}\n"));
        assert_contains(
            &pod.sh(user, &format!("cat /run/db/{other}/.pgpass"))
                .failure(),
            "Permission denied",
        );
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn each_uid_gets_its_secret_and_again_in_a_new_sandbox() {
    let namespace = baseline_namespace("root-chown");
    let database = start_postgres(&namespace);
    let mut example = example(&namespace);
    // As PID 1, sleep ignores SIGTERM.
    example.spec()["terminationGracePeriodSeconds"] = json!(1);
    let pod = example.start();
    pod.wait_ready();
    assert_each_has_only_its_own(&pod, &database);
    assert_no_warning(&namespace, &pod);

    // Only a second run of the init container, over the first one's output, can undo this.
    pod.sh(
        "web",
        "chmod 660 /run/db/web/.pgpass; echo spoilt >/run/db/web/.pgpass; touch /run/db/web/own",
    )
    .success();
    pod.recreate_sandbox();
    assert_each_has_only_its_own(&pod, &database);
    assert_eq!(
        pod.sh("web", "ls -A /run/db/web | grep -v podprep")
            .success(),
        ".pgpass\nown\n"
    );
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn without_the_capability_the_init_container_says_so() {
    let namespace = baseline_namespace("root-chown-control");
    let mut example = example(&namespace);
    example.spec()["initContainers"][0]["securityContext"]["capabilities"] =
        json!({"drop": ["ALL"]});
    let ended = example.start().wait_terminated("podprep");
    assert_eq!(ended.code, 73);
    assert_contains(&ended.message, "owner-refused");
}
