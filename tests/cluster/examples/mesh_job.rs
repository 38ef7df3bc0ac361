//! The tests inject a stand-in proxy. The Job's request goes to its readiness endpoint, and so
//! fails, as traffic through a real proxy would, until it is ready.

use serde_json::json;

use super::example::{Example, assert_no_warning, failure_of};
use super::servers::{server, start};
use crate::harness::{Namespace, assert_contains};

const EXAMPLE: &str = "manifests/mesh-job.yaml";
const API: &str = "api.example.com/report";

struct Mesh {
    name: &'static str,
    annotation: &'static str,
    uid: u32,
    readiness: &'static str,
}

const ISTIO: Mesh = Mesh {
    name: "istio",
    annotation: "sidecar.istio.io/status",
    uid: 1337,
    readiness: "15021/healthz/ready",
};
const LINKERD: Mesh = Mesh {
    name: "linkerd",
    annotation: "linkerd.io/proxy-version",
    uid: 2102,
    readiness: "4191/ready",
};

fn injected<'a>(namespace: &'a Namespace, mesh: &Mesh) -> Example<'a> {
    let mut example = Example::load(
        namespace,
        EXAMPLE,
        &[(API, &format!("127.0.0.1:{}", mesh.readiness))],
    );
    example.template()["metadata"]["annotations"][mesh.annotation] = json!("injected");
    example.spec()["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({
            "name": "proxy",
            "image": "proxy:local",
            "args": [mesh.name, "--ready-when=/tmp/ready"],
            "securityContext": {
                "runAsUser": mesh.uid,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
            },
        }));
    example
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_job_waits_for_the_proxy_and_then_stops_it() {
    for mesh in [ISTIO, LINKERD] {
        let namespace = Namespace::restricted("mesh-job");
        let pod = injected(&namespace, &mesh).start();
        pod.wait_for_log("proxy", "503");
        pod.wait_running("job");
        // The proxy can be stopped before this returns.
        let _ = pod.exec("proxy", &["touch", "/tmp/ready"]);
        pod.wait_succeeded();
        namespace.wait_for("job/mesh-job", "Complete");
        assert_contains(&pod.logs("proxy"), "POST");
        assert_no_warning(&namespace, &pod);
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_same_job_completes_with_no_mesh() {
    let namespace = Namespace::restricted("mesh-job-plain");
    let api = start(
        &namespace,
        server(
            "api",
            1000,
            "echo done >/tmp/report; httpd -p 8080 -h /tmp; echo listening; sleep infinity",
        ),
        "listening",
    );
    let pod = Example::load(
        &namespace,
        EXAMPLE,
        &[("api.example.com", &format!("{api}:8080"))],
    )
    .start();
    pod.wait_succeeded();
    assert_contains(&pod.logs("job"), "done\n");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn without_podprep_the_request_fails_and_the_pod_lives_on() {
    let namespace = Namespace::restricted("mesh-job-control");
    let mut example = injected(&namespace, &ISTIO);
    example.without_podprep(json!([]));
    example.spec()["containers"][0]["command"] = json!(null);
    let pod = example.start();
    assert_contains(&failure_of(&pod, "job"), "wget: ");
    pod.wait_running("proxy");
    assert_eq!(pod.get()["status"]["phase"], "Running");
}
