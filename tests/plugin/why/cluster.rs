//! What runtimes, injectors and OpenShift say, which the tests' cluster cannot produce. The words
//! are from their sources.

use serde_json::{Value, json};

use super::{crashed, fix, only_finding};
use crate::support::*;

#[test]
fn each_runtimes_words_get_their_name() {
    let runc = "OCI runtime create failed: unable to start container process: error during container init:";
    for (message, rule) in [
        (
            "the path `/app` exists but it is not executable: Operation not permitted".into(),
            "command-not-executable",
        ),
        (
            "open executable: Permission denied".into(),
            "command-not-executable",
        ),
        (
            "open `/root/app`: Permission denied".into(),
            "command-not-executable",
        ),
        (
            "chdir to `/home/nonroot`: Permission denied".into(),
            "workdir-unusable",
        ),
        (
            "exec container process (missing dynamic library?) `/app`: No such file or directory"
                .into(),
            "command-incomplete",
        ),
        (
            "container's runAsUser breaks non-root policy".into(),
            "image-runs-as-root",
        ),
        (
            format!(r#"{runc} error mounting "/a" to rootfs at "/b": no such file or directory"#),
            "mount-failed",
        ),
        (
            format!("{runc} open /proc/sys/net/core/x: no such file or directory"),
            "sysctl-refused",
        ),
    ] {
        let mut pod = crashed(json!({}));
        pod["status"]["containerStatuses"][0]["lastState"]["terminated"] =
            json!({"exitCode": 128, "reason": "StartError", "message": message});
        assert_eq!(only_finding(pod, "")["rule"], rule, "{message}");
    }
    let glibc =
        "/app: error while loading shared libraries: libz.so.1: cannot open shared object file";
    assert_eq!(
        only_finding(crashed(json!({})), glibc)["rule"],
        "command-incomplete"
    );
}

#[test]
fn a_host_path_that_openshift_refuses_is_not_blamed_on_the_uid() {
    let message = format!(
        "unable to validate against any security context constraint: [{} spec.volumes[0]: Invalid \
         value: \"hostPath\": hostPath volumes are not allowed to be used, provider restricted-v2: \
         .containers[0].runAsUser: Invalid value: 1000]",
        "provider \"anyuid\": Forbidden: not usable by user or serviceaccount,".repeat(9)
    );
    let condition = json!({"type": "ReplicaFailure", "status": "True", "message": message});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"template": {"spec": crashed(json!({}))["spec"]}},
        "status": {"conditions": [condition]},
    });
    let finding = only_finding(deployment, "");
    assert_contains(finding["message"].as_str().unwrap(), "hostPath");
    assert_eq!(finding["evidence"], json!([message]));
}

fn with_proxy(mut pod: Value, is_ready: bool) -> Value {
    let add = |list: &mut Value, item| list.as_array_mut().unwrap().push(item);
    add(
        &mut pod["spec"]["containers"],
        json!({"name": "istio-proxy", "image": "proxyv2"}),
    );
    let status = json!({"name": "istio-proxy", "ready": is_ready, "state": {"running": {}}});
    add(&mut pod["status"]["containerStatuses"], status);
    pod
}

#[test]
fn a_proxy_that_is_still_starting_is_no_second_fault() {
    let pod = with_proxy(crashed(json!({})), false);
    assert_eq!(
        only_finding(pod, "connect: connection refused")["rule"],
        "proxy-start-race"
    );
}

#[test]
fn a_job_that_an_injected_proxy_holds_gets_its_injectors_annotation() {
    let mut pod = crashed(json!({}));
    pod["spec"]["restartPolicy"] = json!("Never");
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": pod["metadata"],
        "spec": {"template": {"spec": pod["spec"]}}, "status": {},
    });
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "Job", "name": "web", "controller": true}]);
    pod["status"]["containerStatuses"][0]["state"] = json!({"terminated": {"exitCode": 0}});
    let finding = only_finding(format!("{job}\n{}", with_proxy(pod, true)), "");
    assert_contains(
        fix(&finding),
        r#"{"sidecar.istio.io/nativeSidecar":"true"}"#,
    );
}
