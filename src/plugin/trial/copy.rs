//! A pod template, made harmless and put under `podprep run --trace`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::claims::{Access, Attributes};
use super::job::helper;
use super::registry::ImageConfig;
use super::workload::{items, items_mut, push, remove, with_pod};
use crate::plugin::error::Error;
use crate::plugin::inject::Kind;
use crate::plugin::model::{Container, Pod, VolumeKind};

const TOOLS: &str = "podprep-try";
const TOOLS_PATH: &str = "/.podprep-try";
const BINARY: &str = "/.podprep-try/podprep";

/// What every round's copy is made with.
pub struct Copier<'a> {
    /// podprep's.
    pub image: &'a str,
    pub labels: Map<String, Value>,
    /// By the container's name.
    pub configs: HashMap<String, ImageConfig>,
    /// By the volume's name.
    pub claims: HashMap<String, Attributes>,
}

pub struct PodCopy {
    pub template: Value,
    /// Where a stand-in is read-only, because its claim is closed to the app.
    pub closed_paths: Vec<String>,
}

impl Copier<'_> {
    pub fn copy(&self, original: &Value) -> Result<PodCopy, Error> {
        let metadata =
            json!({"labels": self.labels, "annotations": original["metadata"]["annotations"]});
        let mut copy = PodCopy {
            template: json!({"metadata": metadata, "spec": original["spec"]}),
            closed_paths: Vec::new(),
        };
        with_pod(original, |pod| self.edit(&mut copy, pod))??;
        Ok(copy)
    }

    fn edit(&self, copy: &mut PodCopy, pod: &Pod) -> Result<(), Error> {
        let spec = &mut copy.template["spec"];
        isolate(spec);
        for volume in items_mut(&mut spec["volumes"]) {
            if is_lasting(pod, volume) {
                *volume = json!({"name": volume["name"], "emptyDir": {}});
            }
        }
        push(&mut spec["volumes"], json!({"name": TOOLS, "emptyDir": {}}));

        let mut installer = helper(TOOLS, self.image, &spec["containers"][0]);
        installer["command"] = json!(["/podprep", "install", "--no-env", BINARY]);
        installer["volumeMounts"] = json!([{"name": TOOLS, "mountPath": TOOLS_PATH}]);
        let mut first = vec![installer];
        let mut init = Vec::new();
        let mut main = Vec::new();
        let mut owned: Vec<&str> = Vec::new();
        for container in &pod.containers {
            let mut edited = container.node.to_json();
            refuse_host_access(container)?;
            for port in items_mut(&mut edited["ports"]) {
                remove(port, &["hostPort", "hostIP"]);
            }
            for (mount, node) in container
                .mounts
                .iter()
                .zip(items_mut(&mut edited["volumeMounts"]))
            {
                remove(node, &["mountPropagation"]);
                match self.access(pod, container, mount.volume) {
                    Some(Access::Closed) if mount.sub_path.is_none() && !mount.is_read_only => {
                        node["readOnly"] = json!(true);
                        copy.closed_paths
                            .push(mount.path.to_string_lossy().into_owned());
                    }
                    Some(Access::Owner) if !owned.contains(&mount.volume) => {
                        first.push(directory_maker(container, mount.volume, owned.len()));
                        owned.push(mount.volume);
                    }
                    _ => {}
                }
            }
            self.trace(container, &mut edited);
            match container.list() {
                "containers" => main.push(edited),
                _ => init.push(edited),
            }
        }
        // The root of an emptyDir is root's, so a directory in it stands in for the app's own.
        for container in init.iter_mut().chain(&mut main) {
            for mount in items_mut(&mut container["volumeMounts"]) {
                if owned.iter().any(|name| mount["name"] == *name) && mount["subPathExpr"].is_null()
                {
                    let part = mount["subPath"].as_str().map(|part| format!("/{part}"));
                    mount["subPath"] = json!(format!("own{}", part.unwrap_or_default()));
                }
            }
        }
        spec["initContainers"] = [first, init].concat().into();
        spec["containers"] = main.into();
        Ok(())
    }

    /// None unless the volume is an examined claim, and the container's uid is known.
    fn access(&self, pod: &Pod, container: &Container, volume: &str) -> Option<Access> {
        let of_image = || match self.configs.get(container.name)?.user.split(':').next()? {
            "" | "root" => Some(0),
            user => user.parse().ok(),
        };
        let uid = container.uid.or_else(of_image)?;
        let added = pod
            .spec
            .texts("securityContext.supplementalGroups")
            .unwrap_or_default();
        let mut groups: Vec<u32> = added
            .iter()
            .filter_map(|group| group.parse().ok())
            .collect();
        groups.push(container.gid.unwrap_or(0));
        let access = self.claims.get(volume)?.access(uid, &groups, pod.fs_group);
        // An emptyDir is root's as it is.
        Some(access).filter(|_| uid != 0)
    }

    /// Leaves podprep's own containers, a webhook's, and one whose command is not known.
    fn trace(&self, container: &Container, edited: &mut Value) {
        if Kind::of(container).is_some() || container.injected.is_some() {
            return;
        }
        let process = &container.process;
        let mut words: Vec<String> = process.words().into_iter().map(String::from).collect();
        if process.command.is_empty() {
            let Some(config) = self.configs.get(container.name) else {
                return;
            };
            let cmd = if process.args.is_empty() {
                &config.cmd[..]
            } else {
                &[]
            };
            // The kubelet expands `$(NAME)` in a command, and would not have in the image's.
            let own = config
                .entrypoint
                .iter()
                .chain(cmd)
                .map(|word| word.replace('$', "$$"));
            words = own.chain(words).collect();
        }
        edited["command"] = json!([BINARY, "run", "--no-env", "--trace", "--"]);
        edited["args"] = json!(words);
        push(&mut edited["volumeMounts"], tools_mount());
    }
}

/// Takes away the pod's identity on the network, and its share of the node.
fn isolate(spec: &mut Value) {
    let fields = [
        "hostname",
        "subdomain",
        "setHostnameAsFQDN",
        "hostnameOverride",
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "ephemeralContainers",
        "topologySpreadConstraints",
        "activeDeadlineSeconds",
    ];
    remove(spec, &fields);
    // The original would keep the copy off its node.
    if let Some(affinity) = spec.get_mut("affinity") {
        remove(affinity, &["podAntiAffinity"]);
    }
    push(
        &mut spec["readinessGates"],
        json!({"conditionType": "podprep/never"}),
    );
}

fn is_lasting(pod: &Pod, volume: &Value) -> bool {
    let name = volume["name"].as_str().unwrap_or_default();
    match pod.volumes.get(name).map(|volume| volume.kind) {
        Some(VolumeKind::EmptyDir) => false,
        Some(VolumeKind::Csi) => volume["csi"]["readOnly"] != true,
        kind => !kind.is_some_and(VolumeKind::is_read_only),
    }
}

fn refuse_host_access(container: &Container) -> Result<(), Error> {
    let is_privileged = matches!(
        container.node.flag("securityContext.privileged"),
        Ok(Some(true))
    );
    if is_privileged || container.has("volumeDevices") {
        return Err(Error::CannotTry(format!(
            "container {} is privileged or has a block device, so a copy could change lasting data",
            container.name
        )));
    }
    Ok(())
}

fn tools_mount() -> Value {
    json!({"name": TOOLS, "mountPath": TOOLS_PATH, "readOnly": true})
}

/// Makes a directory of the app's own in a stand-in.
fn directory_maker(app: &Container, volume: &str, number: usize) -> Value {
    let original = app.node.to_json();
    let mut directory_maker = helper(&format!("{TOOLS}-{number}"), app.image, &original);
    directory_maker["imagePullPolicy"] = original["imagePullPolicy"].clone();
    directory_maker["workingDir"] = json!("/");
    let mut command =
        Vec::from([BINARY, "prepare", "--no-env", "--mkdir=/volume/own"].map(String::from));
    let mounts = items(&original["volumeMounts"]).filter(|mount| mount["name"] == volume);
    let parts = mounts.filter_map(|mount| mount["subPath"].as_str());
    let parts = parts.filter(|part| !part.contains([':', '$']));
    command.extend(parts.map(|part| format!("--mkdir=/volume/own/{part}")));
    directory_maker["command"] = json!(command);
    directory_maker["volumeMounts"] =
        json!([tools_mount(), {"name": volume, "mountPath": "/volume"}]);
    directory_maker
}
