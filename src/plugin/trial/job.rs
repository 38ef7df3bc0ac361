//! Running one pod as a Job, and leaving nothing of it.
//!
//! The Job owns the pod, so no other controller adopts it. Its deadline and TTL remove both even if
//! this process is killed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::workload::items;
use crate::plugin::error::Error;
use crate::plugin::kubectl::Kubectl;
use crate::plugin::output;

/// Each Job and pod of one trial has this label, with one value.
const LABEL: &str = "podprep/try";
const POLL: Duration = Duration::from_secs(1);
/// Long enough to read a Job's logs after its end.
const SECONDS_TO_READ: u64 = 15;

const PERMISSIONS: [[&str; 2]; 5] = [
    ["create", "jobs.batch"],
    ["delete", "jobs.batch"],
    ["list", "pods"],
    ["get", "pods/log"],
    ["list", "services"],
];

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn check_permissions(kubectl: &Kubectl) -> Result<(), Error> {
    let mut missing = Vec::new();
    for [verb, resource] in PERMISSIONS {
        if !kubectl.can_i(verb, resource)? {
            missing.push(format!("{verb} {resource}"));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::CannotTry(format!(
        "you may not {} in this namespace; ask for a role that allows it",
        missing.join(", or ")
    )))
}

pub fn get(kubectl: &Kubectl, arguments: &[&str]) -> Result<Value, Error> {
    parse(&kubectl.get(arguments)?)
}

pub fn list(kubectl: &Kubectl, arguments: &[&str]) -> Result<Vec<Value>, Error> {
    Ok(items(&get(kubectl, arguments)?["items"]).cloned().collect())
}

pub fn parse(json: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(json).map_err(|cause| Error::Kubectl(format!("kubectl's JSON: {cause}")))
}

/// The Jobs of one trial. They are deleted when it is dropped.
pub struct Jobs<'a> {
    pub kubectl: &'a Kubectl,
    id: String,
    started: Vec<String>,
}

impl<'a> Jobs<'a> {
    pub fn new(kubectl: &'a Kubectl) -> Jobs<'a> {
        // Without a handler, the deadline and the TTL still clean up.
        let _ = ctrlc::set_handler(|| IS_INTERRUPTED.store(true, Relaxed));
        let id = (0..6).map(|_| fastrand::lowercase()).collect();
        Jobs {
            kubectl,
            id,
            started: Vec::new(),
        }
    }

    /// Ends the Job before, and gives the name of the new one.
    pub fn start(&mut self, mut template: Value, lifetime: Duration) -> Result<String, Error> {
        if let Some(last) = self.started.last() {
            self.kubectl
                .run(&["delete", "job", last, "--wait=false", "--ignore-not-found"])?;
        }
        let name = format!("podprep-try-{}-{}", self.id, self.started.len() + 1);
        template["metadata"]["labels"][LABEL] = json!(self.id);
        template["spec"]["restartPolicy"] = json!("Never");
        template["spec"]["terminationGracePeriodSeconds"] = json!(1);
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": {LABEL: self.id}},
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": lifetime.as_secs() + SECONDS_TO_READ,
                "ttlSecondsAfterFinished": SECONDS_TO_READ,
                "template": template,
            },
        });
        // Before it exists, in case the answer is lost.
        self.started.push(name.clone());
        self.kubectl
            .run_with(&["create", "--filename=-"], &job.to_string())?;
        Ok(name)
    }

    /// Waits a moment, and gives the Job's pod if it has one yet.
    pub fn poll(&self, job: &str) -> Result<Option<Value>, Error> {
        sleep(POLL);
        if IS_INTERRUPTED.load(Relaxed) {
            return Err(Error::CannotTry("interrupted".into()));
        }
        let selector = format!("--selector=batch.kubernetes.io/job-name={job}");
        Ok(list(self.kubectl, &["pods", &selector])?.pop())
    }

    /// A user who may not list events only loses the cluster's reasons.
    pub fn events(&self, name: &str) -> Vec<Value> {
        let selector = format!("--field-selector=involvedObject.name={name}");
        list(self.kubectl, &["events", &selector]).unwrap_or_default()
    }

    /// Empty for a container that never ran.
    pub fn log(&self, pod: &str, container: &str) -> String {
        let request = ["logs", pod, "--container", container, "--tail=3000"];
        String::from_utf8_lossy(&self.kubectl.run(&request).unwrap_or_default()).into_owned()
    }
}

impl Drop for Jobs<'_> {
    fn drop(&mut self) {
        if self.started.is_empty() {
            return;
        }
        let names = self.started.iter().map(String::as_str);
        let delete = [
            "delete",
            "job",
            "--ignore-not-found",
            "--cascade=foreground",
            "--wait=false",
        ];
        if let Err(error) = self
            .kubectl
            .run(&Vec::from_iter(delete.into_iter().chain(names)))
        {
            return output::warning(format!("the copy stays until its deadline: {error}"));
        }
        let selector = format!("--selector={LABEL}={}", self.id);
        for _ in 0..30 {
            let is_left =
                |kind| list(self.kubectl, &[kind, &selector]).is_ok_and(|it| !it.is_empty());
            if !is_left("pods") && !is_left("jobs.batch") {
                return;
            }
            sleep(POLL);
        }
    }
}

/// A container of `try`'s own, which any namespace admits that admits the app.
pub fn helper(name: &str, image: &str, app: &Value) -> Value {
    let mut context = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    for field in ["runAsUser", "runAsGroup", "runAsNonRoot"] {
        context[field] = app["securityContext"][field].clone();
    }
    let is_always = app["imagePullPolicy"] == "Always";
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": if is_always { "Always" } else { "IfNotPresent" },
        "resources": app["resources"],
        "securityContext": context,
    })
}
