//! What the cluster has already said, in one namespace of failing workloads.

use serde_json::{Value, json};

use super::{findings, mounting, named_workload, why};
use crate::harness::{Namespace, assert_contains, eventually};
use crate::plugin::policy::Policy;
use crate::plugin::{idle, shell, with};

#[test]
#[ignore = "needs a cluster: tests/all"]
fn each_is_named_with_the_clusters_reason_and_a_healthy_workload_is_not() {
    let namespace = Namespace::enforcing("baseline", "why-cluster");
    let _policy = Policy::install(&namespace);
    namespace.set_secret("keys", &[("key", "1")]);
    let alone = |more: Value| json!({"containers": [with(idle("app"), more)]});
    let secret = |name: &str| json!([{"name": "keys", "secret": {"secretName": name}}]);
    let reference = json!({"secretKeyRef": {"name": "keys", "key": "kye"}});
    let part = json!([{"name": "keys", "mountPath": "/etc/app.conf", "subPath": "kye"}]);
    let reader = with(
        shell("app", "cat /etc/app.conf"),
        json!({"volumeMounts": part}),
    );
    let probe = json!({"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1});
    let hog =
        json!({"command": ["tail", "/dev/zero"], "resources": {"limits": {"memory": "16Mi"}}});
    let cases = [
        (
            "missing-object",
            json!({"containers": [mounting(idle("app"), "keys")], "volumes": secret("kyes")}),
            "\"kyes\" not found",
        ),
        (
            "missing-key",
            alone(json!({"env": [{"name": "A", "valueFrom": reference}]})),
            "find key kye",
        ),
        (
            "subpath-missing",
            json!({"containers": [reader], "volumes": secret("keys")}),
            "Is a directory",
        ),
        (
            "pod-security",
            with(alone(json!({})), json!({"hostPID": true})),
            "hostPID=true",
        ),
        (
            "podprep-annotation",
            alone(json!({})),
            "podprep/volume is unknown",
        ),
        ("out-of-memory", alone(hog), "16Mi"),
        (
            "image-pull-failed",
            alone(json!({"image": "absent:1", "imagePullPolicy": "Never"})),
            "absent:1",
        ),
        (
            "probe-killed",
            alone(json!({"livenessProbe": probe})),
            "Liveness probe failed",
        ),
        (
            "unschedulable",
            alone(json!({"resources": {"requests": {"cpu": "999"}}})),
            "Insufficient cpu",
        ),
    ];
    namespace.apply(named_workload("Deployment", "healthy", alone(json!({}))));
    for (rule, spec, _) in &cases {
        let mut workload = named_workload("Deployment", rule, spec.clone());
        if *rule == "podprep-annotation" {
            workload["spec"]["template"]["metadata"]["annotations"] =
                json!({"podprep/volume": "a"});
        }
        namespace.apply(workload);
    }
    namespace.wait_for("deployment/healthy", "Available");
    for (rule, _, reason) in cases {
        let finding = eventually(rule, || {
            let found = findings(&why(&namespace, &[]));
            assert!(
                !found
                    .iter()
                    .any(|it| it["object"].to_string().contains("/healthy"))
            );
            let mut its_own = found
                .into_iter()
                .filter(|it| it["object"].to_string().contains(rule));
            its_own.find(|finding| finding["rule"] == rule)
        });
        assert_contains(&finding.to_string().replace('\\', ""), reason);
    }
}
