//! An annotation never makes a healthy pod worse. Each workload runs plain and with each
//! annotation, and its app must see the same but for owner, mode and writability.

use serde_json::{Value, json};

use super::policy::Policy;
use crate::harness::{Claim, Namespace, Pod, eventually};
use crate::spec::UID;

/// The first is the control. With each, a test that it has taken effect.
const VARIANTS: [(&str, &str, &str, &str); 4] = [
    ("plain", "podprep/ignore", "", "! test -O /keys/a"),
    (
        "volumes",
        "podprep/volumes",
        "keys,parts",
        "test -O /keys/a -a -O /file",
    ),
    ("passwd", "podprep/passwd", "true", "whoami"),
    (
        "writable",
        "podprep/writable",
        "/etc,/tmp",
        "touch /tmp/new",
    ),
];

/// Counts its starts in its home, and ends when it is told to.
const APP: &str = "echo start >>$HOME/starts
    until [ -e /dev/shm/stop ]; do sleep 0.2; done; rm /dev/shm/stop";
const LOOK: &str = "cd /keys; for key in *; do echo $key=$(cat $key); done
    cat /file; echo; tr '\\0' '\\n' </proc/1/environ | grep ^HOME=; cat /var/ci/*";

fn workload(kind: &str, name: &str, annotation: (&str, &str)) -> Value {
    let items = json!([{"key": "a", "path": "directory/a"}]);
    let mut spec = json!({
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": UID, "fsGroup": UID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [{
            "name": "app", "image": "with-home:local", "command": ["sh", "-ec", APP],
            "securityContext": {
                "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [
                {"name": "keys", "mountPath": "/keys"},
                {"name": "parts", "mountPath": "/file", "subPath": "directory/a"},
                {"name": "parts", "mountPath": "/directory", "subPath": "directory"},
                {"name": "data", "mountPath": "/var/ci", "subPath": name},
            ],
        }],
        "volumes": [
            {"name": "keys", "secret": {"secretName": "keys"}},
            {"name": "parts", "secret": {"secretName": "keys", "items": items}},
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
        ],
    });
    let labels = json!({"app": name});
    let (version, selector) = if kind == "Job" {
        spec["restartPolicy"] = json!("Never");
        ("batch/v1", Value::Null)
    } else {
        ("apps/v1", json!({"matchLabels": labels}))
    };
    let metadata = json!({"labels": labels, "annotations": {annotation.0: annotation.1}});
    json!({
        "apiVersion": version, "kind": kind, "metadata": {"name": name},
        "spec": {"selector": selector, "template": {"metadata": metadata, "spec": spec}},
    })
}

#[track_caller]
fn assert_all_see(pods: &[Pod], keys: &str, file: &str, starts: usize) {
    let wanted = format!(
        "{keys}{file}\nHOME=/var/ci\n{}state\n",
        "start\n".repeat(starts)
    );
    for pod in pods {
        eventually(&format!("{} to see {wanted:?}", pod.name()), || {
            pod.sync_volumes();
            (pod.sh("app", LOOK).stdout == wanted).then_some(())
        });
    }
}

fn compare(kind: &str) {
    let namespace = Namespace::restricted(&format!("same-{}", kind.to_lowercase()));
    let _policy = Policy::install(&namespace);
    let fill = "for name in plain volumes passwd writable; do
        mkdir -m 777 $name; echo state >$name/state; done";
    let _claim = Claim::new(&namespace, "data", fill);
    namespace.set_secret("keys", &[("a", "1"), ("revoked", "1")]);
    for (name, key, value, _) in VARIANTS {
        namespace.apply(workload(kind, name, (key, value)));
    }
    let pods = VARIANTS.map(|(name, ..)| namespace.pod_labelled(&format!("app={name}")));
    assert_all_see(&pods, "a=1\nrevoked=1\n", "1", 1);
    for (pod, (.., has_effect)) in pods.iter().zip(VARIANTS) {
        pod.sh("app", has_effect).success();
        assert_eq!(pod.sh("app", "cat /directory/a").success(), "1");
    }

    // A file that is mounted by subPath never changes, with podprep or without.
    namespace.set_secret("keys", &[("a", "2"), ("new", "2")]);
    assert_all_see(&pods, "a=2\nnew=2\n", "1", 1);

    let staged = &pods[1];
    staged.kill("podprep-stage");
    namespace.set_secret("keys", &[("a", "2"), ("last", "3")]);
    assert_all_see(&pods, "a=2\nlast=3\n", "1", 1);
    assert_eq!(staged.status_of("podprep-stage")["restartCount"], 1);

    for pod in &pods {
        // The command may end with its container.
        let _ = pod.sh("app", "touch /dev/shm/stop");
    }
    if kind == "Job" {
        for (name, ..) in VARIANTS {
            namespace.wait_for(&format!("job/{name}"), "Complete");
        }
    } else {
        assert_all_see(&pods, "a=2\nlast=3\n", "2", 2);
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn in_a_deployment() {
    compare("Deployment");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn in_a_stateful_set() {
    compare("StatefulSet");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn in_a_job_which_still_ends() {
    compare("Job");
}
