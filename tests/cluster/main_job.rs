//! An app that chmods its ssh key, under a random uid and an fsGroup, beside a proxy that is ready
//! late.

use crate::harness::{Namespace, Pod, SshKey, assert_contains};
use crate::spec::{OPEN_PROXY, UID, container, late_proxy, pod, wrapped};

/// Its WORKDIR is /home/nonroot, which is 0700 and uid 65532's.
const IMAGE: &str = "nonroot-podprep:local";

fn namespace_with_key() -> (Namespace, SshKey) {
    let (namespace, key) = (Namespace::restricted("main-job"), SshKey::generate());
    namespace.set_secret("secret", &[("id_ed25519", &key.private)]);
    (namespace, key)
}

fn app_script(key: &str) -> String {
    format!(
        "echo app started
        test ! -e /var/run/secrets/kubernetes.io
        stat -L -c 'key: uid %u mode %a' {key}
        chmod 400 {key}
        cat {key}"
    )
}

/// The app's log, once it has found the key to be its own, and has run to its end.
#[track_caller]
fn assert_app_owns_key(pod: &Pod, key: &SshKey) -> String {
    assert_eq!(pod.wait_terminated("app").code, 0);
    let log = pod.logs("app");
    assert_contains(&log, &format!("key: uid {UID} mode 400\n"));
    assert_contains(&log, &key.private);
    log
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn without_podprep_the_chmod_fails_and_the_cwd_is_unusable() {
    let (namespace, _) = namespace_with_key();
    let script = format!("stat . || true; {}", app_script("/mnt/secret/id_ed25519"));
    namespace.apply(pod(
        "plain",
        &[],
        &[
            container("app", IMAGE, &["sh", "-ec", &script]),
            late_proxy(),
        ],
    ));

    let pod = namespace.pod("plain");
    assert_eq!(pod.wait_terminated("app").code, 1);
    let log = pod.logs("app");
    assert_contains(&log, "can't stat '.': Permission denied");
    assert_contains(&log, "key: uid 0 mode 440\n");
    assert_contains(&log, "chmod: /mnt/secret/id_ed25519: Read-only file system");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn an_init_container_makes_the_key_the_apps_own() {
    let (namespace, key) = namespace_with_key();
    let init = container(
        "podprep",
        "podprep:local",
        &["prepare", "--strict", "--copy=/mnt/secret:/run/creds/ssh"],
    );
    let app = container(
        "app",
        IMAGE,
        &["sh", "-ec", &app_script("/run/creds/ssh/id_ed25519")],
    );
    namespace.apply(pod("init", &[init], &[app, late_proxy()]));

    assert_app_owns_key(&namespace.pod("init"), &key);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_wrapper_also_finds_a_home_and_a_cwd_and_waits_for_the_proxy() {
    let (namespace, key) = namespace_with_key();
    let options = [
        "--copy=/mnt/secret:~/.ssh",
        "--home=/home/nonroot",
        "--home=/run/creds/home",
        "--workdir=/home/nonroot",
        "--workdir=/run/creds/home",
        "--mesh=istio",
    ];
    let script = format!(
        "wget -q -O /dev/null http://127.0.0.1:15021/healthz/ready
        {}
        touch ~/in-home in-cwd
        read pid _ </proc/self/stat
        echo \"pid $pid home $HOME cwd $(pwd -P)\"",
        app_script("~/.ssh/id_ed25519")
    );
    namespace.apply(pod(
        "wrapper",
        &[],
        &[wrapped(IMAGE, &options, &script), late_proxy()],
    ));

    let pod = namespace.pod("wrapper");
    pod.wait_for_log("proxy", "GET /healthz/ready 503");
    pod.wait_running("app");
    assert!(
        !pod.logs("app").contains("app started"),
        "the app started before the proxy was ready"
    );
    pod.sh("proxy", OPEN_PROXY).success();

    let log = assert_app_owns_key(&pod, &key);
    assert_contains(&log, "pid 1 home /run/creds/home cwd /run/creds/home\n");
}
