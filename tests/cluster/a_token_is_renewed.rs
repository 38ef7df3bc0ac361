//! The kubelet renews its shortest token after eight minutes. The name makes this test start first.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Namespace, Pod, eventually};
use crate::plugin::policy::Policy;
use crate::spec::{container, pod};

#[test]
#[ignore = "needs a cluster: tests/all"]
fn in_an_annotated_volume_as_in_a_plain_one() {
    let namespace = Namespace::restricted("token");
    let _policy = Policy::install(&namespace);
    let token = json!({"serviceAccountToken": {"path": "token", "expirationSeconds": 600}});
    let pods = [("plain", ""), ("annotated", "secret")].map(|(name, volumes)| {
        let mut manifest = pod(
            name,
            &[],
            &[container("app", "busybox:local", &["sleep", "3600"])],
        );
        manifest["metadata"]["annotations"] = json!({"podprep/volumes": volumes});
        manifest["spec"]["volumes"][0] =
            json!({"name": "secret", "projected": {"sources": [token]}});
        namespace.apply(manifest);
        namespace.pod(name)
    });
    let read = |pod: &Pod| {
        pod.wait_ready();
        pod.sh("app", "cat /mnt/secret/token").success()
    };
    let first = pods.each_ref().map(read);
    pods[1].sh("app", "test -O /mnt/secret/token").success();

    sleep(Duration::from_secs(470));
    for (pod, first) in pods.iter().zip(first) {
        eventually("a new token", || {
            pod.sync_volumes();
            (read(pod) != first).then_some(())
        });
    }
}
