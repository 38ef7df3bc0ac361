//! The admission policy, installed for one test's namespace alone, since other tests run beside it.

use serde_json::{Value, json};

use super::{idle, plugin, pod};
use crate::harness::{Namespace, Outcome, eventually};

/// Removed when dropped.
pub struct Policy<'a> {
    namespace: &'a Namespace,
    pub manifests: String,
}

impl<'a> Policy<'a> {
    /// Returns once the API server acts on it.
    pub fn install(namespace: &'a Namespace) -> Policy<'a> {
        Policy::install_with(namespace, &[], &[])
    }

    /// With further options of `policy`, and each `(from, to)` replaced in its output.
    pub fn install_with(
        namespace: &'a Namespace,
        options: &[&str],
        edits: &[(&str, &str)],
    ) -> Policy<'a> {
        let name = namespace.name();
        let version = format!("--api-version={}", served_version(namespace));
        let arguments = [
            "policy",
            "--image=podprep:local",
            &version,
            "-n",
            name,
            "--name",
            name,
        ];
        let mut manifests = plugin(&[&arguments, options].concat(), "").success();
        for (from, to) in edits {
            assert!(manifests.contains(from), "the policy has no {from:?}");
            manifests = manifests.replace(from, to);
        }
        let policy = Policy::apply(namespace, manifests);

        let mut probe = pod("probe", json!({"containers": [idle("app")]}));
        probe["metadata"]["annotations"] = json!({"podprep/probe": "true"});
        eventually("the policy to act", || {
            let refusal = dry_run(namespace, &probe).stderr;
            refusal.contains("podprep/probe is unknown").then_some(())
        });
        policy
    }

    /// Any policy and its binding, which must be limited to the namespace.
    pub fn apply(namespace: &'a Namespace, manifests: String) -> Policy<'a> {
        let policy = Policy {
            namespace,
            manifests,
        };
        namespace.apply(&policy.manifests);
        policy
    }
}

impl Drop for Policy<'_> {
    fn drop(&mut self) {
        let delete = ["delete", "--filename=-", "--wait=false"];
        let _ = self.namespace.kubectl_with_input(&delete, &self.manifests);
    }
}

pub fn served_version(namespace: &Namespace) -> &'static str {
    let stable = "--raw=/apis/admissionregistration.k8s.io/v1";
    let resources = namespace.kubectl(&["get", stable]).success();
    if resources.contains("mutatingadmissionpolicies") {
        "v1"
    } else {
        "v1beta1"
    }
}

/// Sends a pod, or a List of them, through admission.
pub fn dry_run(namespace: &Namespace, manifest: &Value) -> Outcome {
    let create = [
        "create",
        "--dry-run=server",
        "--output=json",
        "--filename=-",
    ];
    namespace.kubectl_with_input(&create, &manifest.to_string())
}
