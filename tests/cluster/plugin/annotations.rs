//! Real programs, cured by an annotation and the policy alone. Each control is the same pod in the
//! same namespace, without the annotation.

use std::process::Command;

use serde_json::{Value, json};

use super::policy::Policy;
use super::{pod, with};
use crate::examples::servers::{assert_cloned, start_git_with_secret};
use crate::harness::{
    Certificate, Namespace, Pod, assert_contains, build_image, checkout, eventually, run,
};
use crate::spec::UID;

/// No privilege, and a read-only root.
fn confined(name: &str, image: &str, more: Value) -> Value {
    let context = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    with(
        json!({"name": name, "image": image, "securityContext": context}),
        more,
    )
}

/// Starts these containers twice, as OpenShift would run them and with the Secret `secret` as the
/// volume `keys`: as the control, and with the annotations.
fn start_both<'a>(
    namespace: &'a Namespace,
    secret: &str,
    containers: &[Value],
    annotations: Value,
) -> (Pod<'a>, Pod<'a>) {
    let keys = json!({"secretName": secret, "defaultMode": 0o400, "optional": true});
    let spec = json!({
        "restartPolicy": "Never",
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": UID,
            "fsGroup": UID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": containers,
        "volumes": [{"name": "keys", "secret": keys}, {"name": "data", "emptyDir": {}}],
    });
    let mut annotated = pod("annotated", spec.clone());
    annotated["metadata"]["annotations"] = annotations;
    namespace.apply(annotated);
    namespace.apply(pod("control", spec));
    (namespace.pod("control"), namespace.pod("annotated"))
}

fn mounts() -> Value {
    json!([
        {"name": "keys", "mountPath": "/etc/keys", "readOnly": true},
        {"name": "data", "mountPath": "/data"},
    ])
}

#[track_caller]
fn assert_fails_with(pod: &Pod, wanted: &str) {
    assert_ne!(pod.wait_terminated("app").code, 0);
    assert_contains(&pod.logs("app"), wanted);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_chart_that_dies_on_chmod_runs_with_one_value_set() {
    let namespace = Namespace::restricted("annotated-chart");
    let _policy = Policy::install(&namespace);
    let chart = "tests/cluster/plugin/chart";
    let annotation = "--set=podAnnotations.podprep/volumes=keys";
    namespace
        .helm(&["install", "annotated", chart, annotation])
        .success();
    namespace.helm(&["install", "control", chart]).success();

    let annotated = namespace.pod_labelled("app=annotated");
    assert_contains(&annotated.wait_for_log("app", "serving"), "with 400 1000");
    let control = namespace.pod_labelled("app=control");
    control.wait_for_log("app", "Read-only file system");
    assert_eq!(control.wait_terminated("app").code, 1);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn mongod_takes_its_key_file_in_a_bare_pod() {
    run(
        &mut Command::new(checkout("tests/cluster/plugin/load-mongod")),
        "",
    )
    .success();
    let namespace = Namespace::restricted("annotated-mongod");
    let _policy = Policy::install(&namespace);
    namespace.set_secret("mongo", &[("keyfile", "c2hhcmVkIGJ5IHRoZSByZXBsaWNhcw")]);
    let command = [
        "/opt/mongodb/bin/mongod",
        "--dbpath=/data",
        "--nounixsocket",
        "--replSet=rs0",
        "--keyFile=/etc/keys/keyfile",
    ];
    let app = confined(
        "app",
        "mongod:local",
        json!({"command": command, "volumeMounts": mounts()}),
    );
    let (control, annotated) = start_both(
        &namespace,
        "mongo",
        &[app],
        json!({"podprep/volumes": "keys"}),
    );

    annotated.wait_for_log("app", "Waiting for connections");
    assert_fails_with(&control, "permissions on /etc/keys/keyfile are too open");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn git_clones_over_ssh_under_a_random_uid() {
    let namespace = Namespace::restricted("annotated-git");
    let _policy = Policy::install(&namespace);
    let server = start_git_with_secret(&namespace, str::to_owned);
    // git finds its settings by HOME, and ssh finds its key and known_hosts by the passwd entry.
    let script = format!(
        "git config --global user.name test || true
         cp -R /etc/keys ~/.ssh || true
         git clone git@{server}:app.git /data/app
         git config user.name"
    );
    let more = json!({"command": ["sh", "-ec", script], "volumeMounts": mounts()});
    let annotations = json!({"podprep/volumes": "keys", "podprep/passwd": "true"});
    let app = confined("app", "debian:local", more);
    let (control, annotated) = start_both(&namespace, "git-ssh", &[app], annotations);

    assert_cloned(&namespace, &annotated);
    assert_fails_with(&control, &format!("No user exists for uid {UID}"));
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn nginx_serves_under_a_random_uid_and_a_read_only_root() {
    let directory = "tests/cluster/plugin";
    let file = format!("--file={directory}/nginx.Dockerfile");
    build_image("nginx-installed:local", &[&file, directory]);
    let namespace = Namespace::restricted("annotated-nginx");
    let _policy = Policy::install(&namespace);
    let home = json!([{"name": "HOME", "value": "/home/other"}]);
    let containers = [
        confined("app", "nginx-installed:local", json!({})),
        confined(
            "other",
            "busybox:local",
            json!({"args": ["sleep", "3600"], "env": home}),
        ),
    ];
    let annotations = json!({
        "podprep/passwd": "true",
        "podprep/writable": "/var/lib/nginx, /var/log/nginx, /var/run, /var/www, /tmp",
    });
    let (control, annotated) = start_both(&namespace, "none", &containers, annotations);

    annotated.wait_ready();
    let page = eventually("nginx to answer", || {
        let fetched = annotated.sh("other", "wget -q -O- http://127.0.0.1/");
        fetched.succeeded().then_some(fetched.stdout)
    });
    assert_contains(&page, "Welcome to nginx");
    assert_fails_with(&control, "Read-only file system");

    // Each has its own image's files, a path that the image lacks is empty, and both can write.
    // /tmp keeps its 1777, and inherits the setgid bit of a volume under fsGroup.
    let look = "touch /var/www/new ~/new; ls /var/www; grep -c www-data /etc/passwd || true
        grep ^app: /etc/passwd | cut -d: -f3,6; stat -c %a /tmp; ls /var/lib/nginx | wc -l";
    let seen = annotated.sh("other", look).success();
    assert_eq!(seen, format!("new\n0\n{UID}:/home/other\n3777\n0\n"));
    let seen = annotated.sh("app", look).success();
    assert_eq!(
        seen,
        format!("html\nnew\n1\n{UID}:/.podprep/home\n3777\n5\n")
    );

    // The app owns the account files, so only the mount keeps it from opening them up.
    for file in ["/etc/passwd", "/etc/group"] {
        let attempt = annotated.sh("app", &format!("chmod u+w {file}; echo >>{file}"));
        assert_contains(&attempt.failure(), "Read-only file system");
    }
    assert_eq!(annotated.sh("app", "ls -A /.podprep").success(), "home\n");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_rotated_secret_of_2200_keys_arrives_unless_watch_is_false() {
    let namespace = Namespace::restricted("annotated-watch");
    let _policy = Policy::install(&namespace);
    let names: Vec<String> = (1..=2200).map(|n| format!("key-{n}")).collect();
    let rotate = |content| {
        let keys: Vec<(&str, &str)> = names.iter().map(|name| (&**name, content)).collect();
        namespace.set_secret("many", &keys);
    };
    rotate("old");
    let more = json!({"args": ["sleep", "3600"], "volumeMounts": mounts()});
    let watching = json!({"podprep/volumes": "keys"});
    let app = confined("app", "busybox:local", more);
    let (_, annotated) = start_both(&namespace, "many", &[app], watching);
    // Here the control is staged too, but only once.
    let mut once = pod("once", namespace.get("pod/control")["spec"].take());
    once["metadata"]["annotations"] = json!({"podprep/volumes": "keys", "podprep/watch": "false"});
    namespace.apply(once);
    namespace
        .kubectl(&["delete", "pod/control", "--wait=false"])
        .success();
    let once = namespace.pod("once");
    annotated.wait_ready();
    once.wait_ready();

    rotate("new");
    let read = "cat /etc/keys/key-2200; ls /etc/keys | wc -l; stat -Lc '%a %u' /etc/keys/key-1";
    eventually("the new keys", || {
        once.sync_volumes();
        annotated.sync_volumes();
        (annotated.sh("app", read).stdout == format!("new2200\n400 {UID}\n")).then_some(())
    });
    assert_eq!(
        once.sh("app", read).success(),
        format!("old2200\n400 {UID}\n")
    );
    annotated.sh("app", "test -L /etc/keys/..data").success();
    assert_eq!(annotated.status_of("podprep-stage")["restartCount"], 0);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn postgres_that_starts_as_root_serves_tls_from_its_owners_copy() {
    let namespace = Namespace::enforcing("baseline", "annotated-owner");
    let _policy = Policy::install(&namespace);
    let issue = |name| {
        let pair = Certificate::self_signed(name);
        namespace.set_secret("tls", &[("tls.crt", &pair.pem), ("tls.key", &pair.key)]);
    };
    issue("first");
    // As the official image's entrypoint does.
    let script = "su -m postgres -c 'initdb --no-sync /tmp/db'
        exec su -m postgres -c 'exec postgres -F -D /tmp/db -l \
            -c ssl_cert_file=/tls/tls.crt -c ssl_key_file=/tls/tls.key'";
    let spec = json!({
        "restartPolicy": "Never",
        "containers": [{
            "name": "app", "image": "debian:local", "command": ["sh", "-ec", script],
            "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
        }],
        "volumes": [{"name": "tls", "secret": {"secretName": "tls", "defaultMode": 0o400}}],
    });
    let owned = json!({"podprep/volumes": "tls", "podprep/owner": "postgres"});
    let mut once = owned.clone();
    once["podprep/watch"] = json!("false");
    let control = json!({"podprep/volumes": "tls"});
    for (name, annotations) in [("owned", owned), ("once", once), ("control", control)] {
        let mut manifest = pod(name, spec.clone());
        manifest["metadata"]["annotations"] = annotations;
        namespace.apply(manifest);
    }
    assert_fails_with(&namespace.pod("control"), "Permission denied");
    namespace
        .pod("once")
        .wait_for_log("app", "ready to accept connections");

    let owned = namespace.pod("owned");
    for name in ["first", "second"] {
        eventually(&format!("PostgreSQL to serve {name}"), || {
            owned.sync_volumes();
            let handshake = "kill -HUP $(head -1 /tmp/db/postmaster.pid)
                openssl s_client -connect 127.0.0.1:5432 -starttls postgres";
            let served = owned.sh("app", handshake).stdout;
            served
                .contains(&format!("subject=CN = {name}\n"))
                .then_some(())
        });
        issue("second");
    }
}
