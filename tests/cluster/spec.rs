//! The pod that most tests start from: OpenShift's kind of uid, an fsGroup, and all that
//! `restricted` asks for.

use serde_json::{Value, json};

/// In no image's /etc/passwd.
pub const UID: u32 = 1000610000;

/// The Secret `secret` at `defaultMode: 0400`, and a memory volume. It runs once.
pub fn pod(name: &str, init_containers: &[Value], containers: &[Value]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": UID,
                "fsGroup": 1337,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [
                {"name": "secret", "secret": {"secretName": "secret", "defaultMode": 0o400, "optional": true}},
                {"name": "creds", "emptyDir": {"medium": "Memory"}},
            ],
            "initContainers": init_containers,
            "containers": containers,
        },
    })
}

/// No capability, a read-only root, and the pod's volumes at /mnt/secret and /run/creds. It runs
/// the image's ENTRYPOINT.
pub fn container(name: &str, image: &str, args: &[&str]) -> Value {
    json!({
        "name": name,
        "image": image,
        "args": args,
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "secret", "mountPath": "/mnt/secret", "readOnly": true},
            {"name": "creds", "mountPath": "/run/creds"},
        ],
    })
}

/// The container `app`, in which `podprep run OPTIONS` starts a shell script.
pub fn wrapped(image: &str, options: &[&str], script: &str) -> Value {
    container(
        "app",
        image,
        &[&["/podprep", "run"], options, &["--", "sh", "-ec", script]].concat(),
    )
}

/// The container `proxy`: a stand-in for Istio's that answers 503 until the test runs `OPEN_PROXY`
/// in it.
pub fn late_proxy() -> Value {
    container(
        "proxy",
        "proxy:local",
        &["istio", "--ready-when=/dev/shm/ready"],
    )
}

pub const OPEN_PROXY: &str = "touch /dev/shm/ready";

/// Adds to a list in a manifest.
pub fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}
