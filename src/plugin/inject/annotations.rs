//! The annotations that `inject` writes: what the flags asked for, so that a later run needs only
//! the image, and podprep's volumes, for the tools that must pass over them.

use serde_json::json;

use super::plan::Plan;
use super::request::{ANNOTATION_PREFIX, Request, union};
use crate::plugin::error::Invalid;
use crate::plugin::model::Pod;
use crate::plugin::yaml::Node;

/// Velero would copy the keys into a backup, and a volume on a disk stops the cluster autoscaler.
const VOLUME_LISTS: [&str; 2] = [
    "backup.velero.io/backup-volumes-excludes",
    "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
];

/// `template` has its edited spec already.
pub fn annotate(
    template: &mut Node,
    pod: &Pod,
    plan: &Plan,
    request: &Request,
) -> Result<(), Invalid> {
    let map_at = |path| Ok(template.get(path)?.cloned().unwrap_or(json!({}).into()));
    let (mut metadata, mut annotations) = (map_at("metadata")?, map_at("metadata.annotations")?);
    for (name, value) in settings(pod, plan, request) {
        let key = format!("{ANNOTATION_PREFIX}{name}");
        if !pod
            .annotation(&key)
            .is_some_and(|old| is_same(name, old, &value))
        {
            annotations.set(&key, value.as_str());
        }
    }

    let mut ours = Vec::new();
    for volume in template.list("spec.volumes")? {
        let name = volume.text("name")?.unwrap_or_default();
        if plan.outdated.contains(&name) || !pod.volumes.contains_key(name) {
            ours.push(name);
        }
    }
    for key in VOLUME_LISTS {
        let listed = pod
            .annotation(key)
            .unwrap_or_default()
            .split(',')
            .map(str::trim);
        let is_theirs = |name: &&str| !name.is_empty() && !plan.outdated.contains(name);
        let mut names: Vec<&str> = listed.filter(is_theirs).collect();
        names.retain(|name| !ours.contains(name));
        names.extend(&ours);
        annotations.set(key, names.join(",").as_str());
    }
    metadata.set("annotations", annotations);
    template.set("metadata", metadata);
    Ok(())
}

/// The part of the request that concerns this pod. A flag may name what only another pod has.
fn settings(pod: &Pod, plan: &Plan, request: &Request) -> Vec<(&'static str, String)> {
    let list = |names: &[String]| (!names.is_empty()).then(|| names.join(","));
    let switch = |value: Option<bool>| value.map(|value| value.to_string());
    let mut settings = Vec::new();
    if !plan.staging.stagers.is_empty() {
        let stagers = plan.staging.stagers.iter();
        let staged = stagers.flat_map(|stager| &stager.volumes);
        let staged: Vec<String> = staged.map(|name| name.to_string()).collect();
        let mut volumes = union(&request.volumes, &staged);
        volumes.retain(|name| staged.contains(name));
        settings.extend([
            ("volumes", list(&volumes)),
            ("mode", request.mode.map(|mode| format!("{mode:04o}"))),
            ("watch", switch(request.watch)),
            ("atomic", switch(request.atomic)),
        ]);
    }
    let mut containers = request.containers.clone();
    containers.retain(|name| pod.container(name).is_some());
    if !containers.is_empty() || request.containers.is_empty() {
        settings.extend([
            ("owner", request.owner.clone().filter(|_| plan.has_owner())),
            ("passwd", switch(request.passwd)),
            ("writable", list(&request.writable)),
            ("containers", list(&containers)),
        ]);
    }
    let stated = settings.into_iter();
    stated
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// So that the author's spelling stays.
fn is_same(name: &str, one: &str, other: &str) -> bool {
    let read = |value| {
        let mut request = Request::default();
        request
            .set(name, value)
            .ok()
            .map(|()| request.over(&Request::default()))
    };
    read(one) == read(other)
}
