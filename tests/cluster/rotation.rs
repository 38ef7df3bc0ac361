//! A Secret that is updated through the API reaches running containers.

use serde_json::{Value, json};

use crate::harness::{Certificate, Namespace, Pod, eventually};
use crate::spec::{UID, container, pod, push};

const COPY: &str = "--copy=/mnt/secret:/run/creds/tls";
const NGINX: [&str; 5] = ["nginx", "-e", "stderr", "-c", "/etc/site/nginx.conf"];
const NGINX_CONF: &str = "
    daemon off;
    pid /run/creds/nginx.pid;
    error_log stderr notice;
    events {}
    http {
        access_log off;
        server {
            listen 8443 ssl;
            ssl_certificate /run/creds/tls/tls.crt;
            ssl_certificate_key /run/creds/tls/tls.key;
        }
    }";

fn issue_certificate(namespace: &Namespace, common_name: &str) {
    let certificate = Certificate::self_signed(common_name);
    namespace.set_secret(
        "secret",
        &[("tls.crt", &certificate.pem), ("tls.key", &certificate.key)],
    );
}

fn native_sidecar(options: &[&str]) -> Value {
    let mut sidecar = container(
        "podprep",
        "podprep:local",
        &[&["prepare", "--watch", COPY], options].concat(),
    );
    sidecar["restartPolicy"] = json!("Always");
    sidecar["startupProbe"] = json!({
        "exec": {"command": ["/podprep", "check", "--watch", COPY]},
        "periodSeconds": 1,
        "timeoutSeconds": 30,
        "failureThreshold": 120,
    });
    sidecar
}

fn nginx_pod(namespace: &Namespace, init_containers: &[Value], mut nginx: Value) -> Value {
    let config = json!({"nginx.conf": NGINX_CONF});
    namespace.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": config}));
    push(
        &mut nginx["volumeMounts"],
        json!({"name": "site", "mountPath": "/etc/site"}),
    );
    push(
        &mut nginx["volumeMounts"],
        json!({"name": "scratch", "mountPath": "/var/lib/nginx"}),
    );
    let mut pod = pod("nginx", init_containers, &[nginx]);
    push(
        &mut pod["spec"]["volumes"],
        json!({"name": "site", "configMap": {"name": "site"}}),
    );
    push(
        &mut pod["spec"]["volumes"],
        json!({"name": "scratch", "emptyDir": {}}),
    );
    pod
}

#[track_caller]
fn wait_until_serving(pod: &Pod, common_name: &str) {
    eventually(
        &format!("nginx to serve the certificate {common_name}"),
        || {
            let handshake = pod.exec(
                "nginx",
                &["openssl", "s_client", "-connect", "127.0.0.1:8443"],
            );
            handshake
                .stdout
                .contains(&format!("subject=CN = {common_name}\n"))
                .then_some(())
        },
    );
}

/// The pod is never restarted, so the nginx that serves each certificate is the one that started.
#[track_caller]
fn assert_nginx_follows_the_secret(namespace: &Namespace, manifest: Value) {
    issue_certificate(namespace, "first");
    namespace.apply(manifest);
    let pod = namespace.pod("nginx");
    wait_until_serving(&pod, "first");

    for common_name in ["second", "third"] {
        issue_certificate(namespace, common_name);
        pod.sync_volumes();
        wait_until_serving(&pod, common_name);
    }
    assert_eq!(pod.status_of("nginx")["restartCount"], 0);
    let log = pod.logs("nginx");
    assert_eq!(
        log.matches("signal 1 (SIGHUP) received").count(),
        2,
        "one signal for each change:\n{log}"
    );
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn under_the_wrapper_nginx_serves_each_new_certificate() {
    let namespace = Namespace::restricted("rotation");
    let command = [
        &[
            "/podprep",
            "run",
            "--watch",
            "--reload-signal=HUP",
            COPY,
            "--",
        ][..],
        &NGINX,
    ]
    .concat();
    let manifest = nginx_pod(
        &namespace,
        &[],
        container("nginx", "debian-podprep:local", &command),
    );
    assert_nginx_follows_the_secret(&namespace, manifest);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_sidecar_reloads_nginx_by_its_pidfile_in_a_shared_process_namespace() {
    let namespace = Namespace::restricted("rotation");
    let sidecar = native_sidecar(&[
        "--reload-signal=HUP",
        "--reload-pidfile=/run/creds/nginx.pid",
    ]);
    let mut manifest = nginx_pod(
        &namespace,
        &[sidecar],
        container("nginx", "debian:local", &NGINX),
    );
    manifest["spec"]["shareProcessNamespace"] = json!(true);
    assert_nginx_follows_the_secret(&namespace, manifest);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_native_sidecar_keeps_the_files_current_and_ends_with_the_app() {
    let namespace = Namespace::restricted("rotation");
    namespace.set_secret("secret", &[("kept", "first"), ("dropped", "gone soon")]);
    // The first command fails unless the startupProbe has held the app back.
    let script = "cat /run/creds/tls/kept; until [ -e /dev/shm/done ]; do sleep 0.2; done";
    namespace.apply(pod(
        "app",
        &[native_sidecar(&[])],
        &[container("app", "busybox:local", &["sh", "-ec", script])],
    ));

    let pod = namespace.pod("app");
    let listing = || {
        pod.sh(
            "app",
            "cd /run/creds/tls; for f in *; do echo $(stat -Lc '%n %u %a' $f; cat $f); done",
        )
        .stdout
    };
    pod.wait_ready();
    assert_eq!(
        listing(),
        format!("dropped {UID} 400 gone soon\nkept {UID} 400 first\n")
    );

    namespace.set_secret("secret", &[("kept", "second"), ("added", "new")]);
    pod.sync_volumes();
    let rotated = format!("added {UID} 400 new\nkept {UID} 400 second\n");
    eventually("the new set of keys", || {
        (listing() == rotated).then_some(())
    });

    // The container may end before the command that told it to.
    let _ = pod.sh("app", "touch /dev/shm/done");
    pod.wait_succeeded();
    assert_eq!(pod.wait_terminated("podprep").code, 0);
    assert_eq!(pod.status_of("podprep")["restartCount"], 0);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_sub_path_mount_of_a_key_that_comes_later_stops_no_other_key() {
    let namespace = Namespace::restricted("rotation");
    namespace.set_secret("secret", &[("key", "first")]);
    let real = "--copy=/mnt/secret:/run/creds/real:atomic=false";
    let mut app = container("app", "busybox:local", &["sleep", "600"]);
    for directory in ["tls", "real"] {
        let (at, key) = (format!("/etc/{directory}"), format!("{directory}/late"));
        push(
            &mut app["volumeMounts"],
            json!({"name": "creds", "mountPath": at, "subPath": key}),
        );
    }
    let mut manifest = pod("app", &[native_sidecar(&[real])], &[app]);
    manifest["spec"]["terminationGracePeriodSeconds"] = json!(0);
    namespace.apply(manifest);
    let pod = namespace.pod("app");
    pod.wait_ready();
    pod.sh(
        "app",
        "test -d /run/creds/tls/late -a -d /run/creds/real/late",
    )
    .success();

    namespace.set_secret("secret", &[("key", "second"), ("late", "new")]);
    pod.sync_volumes();
    eventually("the other key", || {
        let found = pod.sh("app", "cat /run/creds/tls/key /run/creds/real/key");
        (found.stdout == "secondsecond").then_some(())
    });
    pod.exec("podprep", &["/podprep", "check", COPY, real])
        .success();
    let log = pod.logs("podprep");
    assert_eq!(log.matches("warning[key-skipped]").count(), 2, "{log}");
    assert!(!log.contains("refresh-failed"), "{log}");
}
