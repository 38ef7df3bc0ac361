//! The copy's labels. It keeps them, so that NetworkPolicies still bind it, and a readiness gate
//! keeps it out of Services. But a Service that publishes unready addresses ignores the gate.

use serde_json::{Map, Value};

use super::job::list;
use super::workload::items;
use crate::plugin::error::Error;
use crate::plugin::kubectl::Kubectl;

/// A Job's controller sets these, and the API server refuses another Job's.
const OF_JOBS: [&str; 4] = [
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

pub fn labels_of_copy(kubectl: &Kubectl, template: &Value) -> Result<Map<String, Value>, Error> {
    let mut labels = template["metadata"]["labels"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    labels.retain(|key, _| !OF_JOBS.contains(&key.as_str()));
    for service in list(kubectl, &["services"])? {
        let spec = &service["spec"];
        let selector = spec["selector"].as_object().cloned().unwrap_or_default();
        let selects = selector
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value));
        if spec["publishNotReadyAddresses"] != true || selector.is_empty() || !selects {
            continue;
        }
        let policies = list(kubectl, &["networkpolicies"])?;
        let is_free = |key: &&String| !policies.iter().any(|policy| selects_by(policy, key));
        let Some(key) = selector.keys().find(is_free) else {
            return Err(Error::CannotTry(format!(
                "Service {} would send traffic to the copy, and a NetworkPolicy selects by each \
                 label that could keep it out; try the manifest in another namespace, with -f",
                service["metadata"]["name"]
            )));
        };
        labels.remove(key);
    }
    Ok(labels)
}

fn selects_by(policy: &Value, key: &str) -> bool {
    let selector = &policy["spec"]["podSelector"];
    !selector["matchLabels"][key].is_null()
        || items(&selector["matchExpressions"]).any(|expression| expression["key"] == key)
}
