//! Carries a plan out on a copy of a pod's spec.

use super::added::HOME;
use super::generate::{Addition, Generator, mounts_from};
use super::image_files::Preparer;
use super::plan::Plan;
use super::widen::widen;
use crate::plugin::error::Invalid;
use crate::plugin::model::{Container, Role};
use crate::plugin::yaml::Node;

/// A new container goes right before the first one that it serves, and an updated one stays where
/// it is, so nothing that was there changes places.
pub fn edited_spec<'a>(plan: &'a Plan<'a>, generator: &Generator<'a>) -> Result<Node, Invalid> {
    let pod = generator.pod;
    let mut additions = Vec::new();
    for stager in &plan.staging.stagers {
        additions.push(generator.stager(stager)?);
    }
    for preparer in &plan.preparers {
        additions.push(generator.preparer(preparer)?);
    }

    let mut init = Vec::new();
    let mut main = Vec::new();
    let mut added_volumes = Vec::new();
    let mut is_installed = false;
    for container in &pod.containers {
        let goes_here = |addition: &mut Addition| {
            if plan.outdated.contains(&addition.name) {
                addition.name == container.name
            } else {
                addition.model.name == container.name
            }
        };
        for addition in additions.extract_if(.., goes_here) {
            if addition.runs_in_app_image && !is_installed {
                let installer = generator.installer(addition.model)?;
                init.push(installer.container);
                added_volumes.push((installer.name, installer.volume));
                is_installed = true;
            }
            init.push(addition.container);
            added_volumes.push((addition.name, addition.volume));
        }
        if container.role == Role::Main {
            main.push(edited_container(container, plan)?);
        } else if !plan.outdated.contains(&container.name) {
            init.push(edited_container(container, plan)?);
        }
    }

    let mut spec = pod.spec.clone();
    spec.set("initContainers", init);
    spec.set("containers", main);
    spec.set("volumes", edited_volumes(pod.spec, plan, added_volumes)?);
    Ok(spec)
}

fn edited_volumes(
    spec: &Node,
    plan: &Plan,
    mut added: Vec<(&str, Node)>,
) -> Result<Vec<Node>, Invalid> {
    let mut volumes = Vec::new();
    for volume in spec.list("volumes")? {
        let name = volume.text("name")?.unwrap_or_default();
        if let Some(index) = added.iter().position(|(added, _)| *added == name) {
            volumes.push(added.remove(index).1);
        } else if !plan.outdated.contains(&name) {
            let mut volume = volume.clone();
            if plan.staging.to_widen.contains(&name) {
                widen(&mut volume)?;
            }
            volumes.push(volume);
        }
    }
    volumes.extend(added.into_iter().map(|(_, volume)| volume));
    Ok(volumes)
}

fn edited_container(container: &Container, plan: &Plan) -> Result<Node, Invalid> {
    let mut node = container.node.clone();
    let redirects = plan.staging.redirects.iter();
    for redirect in redirects.filter(|redirect| redirect.container == container.name) {
        if let Some(mount) = node.list_mut("volumeMounts").nth(redirect.mount) {
            mount.set("name", redirect.stager.as_str());
            mount.set(redirect.field, redirect.path.as_str());
            // A chmod fails on a read-only mount, even one that would change nothing.
            mount.remove("readOnly");
            mount.remove("recursiveReadOnly");
        }
    }
    let mut preparers = plan.preparers.iter();
    if let Some(preparer) = preparers.find(|preparer| preparer.model.name == container.name) {
        mount_image_files(&mut node, preparer)?;
    }
    Ok(node)
}

fn mount_image_files(container: &mut Node, preparer: &Preparer) -> Result<(), Invalid> {
    // The container's own mounts may lie inside the new ones, but never around them.
    let mut mounts = mounts_from(preparer);
    for mount in container.list("volumeMounts")? {
        if mount.text("name")? != Some(&preparer.name) {
            mounts.push(mount.clone());
        }
    }
    container.set("volumeMounts", mounts);

    // Older releases set this, and so moved a home that the image gave.
    let is_ours = |variable: &Node| {
        matches!(
            (variable.text("name"), variable.text("value")),
            (Ok(Some("HOME")), Ok(Some(HOME)))
        )
    };
    let mut variables: Vec<Node> = container.list("env")?.cloned().collect();
    if variables.iter().any(is_ours) {
        variables.retain(|variable| !is_ours(variable));
        container.set_or_remove("env", (!variables.is_empty()).then_some(variables));
    }
    Ok(())
}
