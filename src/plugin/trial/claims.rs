//! A claim's owner and mode, which its stand-in in the copy imitates.
//!
//! A pod of its own looks at them. It has `readOnly` on the volume's source and no `fsGroup`, so
//! the kubelet changes nothing there.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::job::{Jobs, helper};
use super::workload::{Workload, items, remove};
use crate::plugin::error::Error;
use crate::plugin::output;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Of a volume's root.
#[derive(Clone)]
pub struct Attributes {
    /// As `ls` shows it.
    mode: String,
    uid: u32,
    gid: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Owner,
    Writer,
    Closed,
}

impl Attributes {
    /// As most drivers make a volume.
    fn new_volume() -> Attributes {
        Attributes {
            mode: "drwxr-xr-x".into(),
            uid: 0,
            gid: 0,
        }
    }

    /// Finds `drwxr-xr-x 0:0` in the row that `podprep doctor` gives its cwd.
    fn parse(report: &str) -> Option<Attributes> {
        let (_, row) = report.split_once(" cwd ")?;
        let words: Vec<&str> = row.split([' ', '\n', '(', ')', ',', ';']).collect();
        words.windows(2).find_map(|pair| {
            let (uid, gid) = pair[1].split_once(':')?;
            let mode = Some(pair[0])
                .filter(|it| it.len() == 10 && it.is_ascii())?
                .to_owned();
            Some(Attributes {
                mode,
                uid: uid.parse().ok()?,
                gid: gid.parse().ok()?,
            })
        })
    }

    pub fn access(&self, uid: u32, groups: &[u32], fs_group: Option<u32>) -> Access {
        let may_write = |at: usize| self.mode.as_bytes()[at] == b'w';
        if uid == 0 || uid == self.uid {
            Access::Owner
        } else if fs_group.is_some() || may_write(8) || (may_write(5) && groups.contains(&self.gid))
        {
            Access::Writer
        } else {
            Access::Closed
        }
    }
}

/// By the volume's name. One that could not be examined is left out, and is taken to be usable.
pub fn examine(
    jobs: &mut Jobs,
    workload: &Workload,
    image: &str,
) -> Result<HashMap<String, Attributes>, Error> {
    let mut found = HashMap::new();
    for volume in items(&workload.template["spec"]["volumes"]) {
        let name = volume["name"].as_str().unwrap_or_default().to_owned();
        let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() else {
            if !volume["ephemeral"].is_null() {
                found.insert(name, Attributes::new_volume());
            }
            continue;
        };
        let phase = jobs.kubectl.run(&[
            "get",
            &format!("persistentvolumeclaim/{claim}"),
            "--ignore-not-found",
            "--output=jsonpath={.status.phase}",
        ]);
        let attributes = match phase.as_deref() {
            Ok(b"Bound") => look(jobs, workload, claim, image)?,
            // Mounting a claim that waits for its first pod would have a volume made for it.
            Ok(_) => Some(Attributes::new_volume()),
            Err(_) => None,
        };
        match attributes {
            Some(attributes) => {
                let Attributes { mode, uid, gid } = &attributes;
                output::note(format!("the claim {claim} counts as {mode} {uid}:{gid}"));
                found.insert(name, attributes);
            }
            None => output::warning(format!(
                "cannot look at the claim {claim}, so it counts as usable"
            )),
        }
    }
    Ok(found)
}

fn look(
    jobs: &mut Jobs,
    workload: &Workload,
    claim: &str,
    image: &str,
) -> Result<Option<Attributes>, Error> {
    let original = &workload.template["spec"];
    let mut container = helper("look", image, &original["containers"][0]);
    remove(
        &mut container["securityContext"],
        &["runAsUser", "runAsGroup"],
    );
    container["securityContext"]["runAsNonRoot"] = json!(true);
    container["command"] = json!(["/podprep", "doctor", "--no-env"]);
    container["workingDir"] = json!("/claim");
    container["volumeMounts"] = json!([{"name": "claim", "mountPath": "/claim", "readOnly": true}]);
    let source = json!({"claimName": claim, "readOnly": true});
    let template = json!({
        "metadata": {"annotations": {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}},
        "spec": {
            "nodeName": workload.node,
            "tolerations": original["tolerations"],
            "imagePullSecrets": original["imagePullSecrets"],
            "automountServiceAccountToken": false,
            "containers": [container],
            "volumes": [{"name": "claim", "persistentVolumeClaim": source}],
        },
    });
    let job = jobs.start(template, TIMEOUT)?;
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        let pod = jobs.poll(&job)?.unwrap_or(Value::Null);
        if matches!(
            pod["status"]["phase"].as_str(),
            Some("Succeeded" | "Failed")
        ) {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            return Ok(Attributes::parse(&jobs.log(name, "look")));
        }
    }
    Ok(None)
}
