//! The CPU and memory of the containers that podprep adds.
//!
//! Often neither `inject` nor the policy can see a namespace's LimitRange or quota, but the app's
//! own amounts are known to pass them. And since a pod is charged the greater of an init
//! container's amounts and its app's, not their sum, they add nothing until the app is resized. So
//! a container that runs once takes its app's. A sidecar does add to the sum, and gets small
//! amounts of its own.

use std::str::FromStr;

use serde_json::{Map, Value, json};

use crate::plugin::model::Quantity;
use crate::plugin::model::limits::{Limits, RESOURCES, amount, has_own_resources};
use crate::plugin::yaml::Node;

const SIDECAR_CPU: &str = "50m";
const MIB_FOR_PODPREP: usize = 24;
/// The pages of a memory volume are charged to the container that writes them.
const MIB_PER_VOLUME: usize = 8;

/// `--resources`.
#[derive(Clone, Default)]
pub enum Resources {
    #[default]
    Automatic,
    Omitted,
    /// Each of these is both request and limit. A resource that is not here stays automatic.
    Fixed(Vec<(&'static str, String)>),
}

impl FromStr for Resources {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "none" {
            return Ok(Self::Omitted);
        }
        let mut fixed = Vec::new();
        for item in text.split(',') {
            let (name, quantity) = item.trim().split_once('=').unwrap_or_default();
            let resource = RESOURCES.into_iter().find(|resource| *resource == name);
            match (resource, Quantity::parse(quantity)) {
                (Some(resource), Some(parsed)) if parsed > Quantity::default() => {
                    fixed.retain(|(earlier, _)| *earlier != resource);
                    fixed.push((resource, quantity.to_owned()));
                }
                _ => return Err("write cpu=100m,memory=64Mi, one of the two, or none".into()),
            }
        }
        Ok(Self::Fixed(fixed))
    }
}

/// The container to be sized.
pub struct Need<'a> {
    /// The app that it serves, and the spec of their pod.
    pub model: &'a Node,
    pub spec: &'a Node,
    pub is_sidecar: bool,
    /// How many volumes it stages; 1 if it is no stager.
    pub volumes: usize,
}

impl Resources {
    pub fn fixed(&self) -> &[(&'static str, String)] {
        match self {
            Self::Fixed(fixed) => fixed,
            Self::Automatic | Self::Omitted => &[],
        }
    }

    /// The container's `resources`; None if it is to have none.
    pub fn for_container(&self, need: &Need, limits: &Limits) -> Option<Value> {
        if matches!(self, Self::Omitted) {
            return None;
        }
        let mut sides = Map::new();
        for side in ["requests", "limits"] {
            for resource in RESOURCES {
                let quantity = match self.fixed().iter().find(|(name, _)| *name == resource) {
                    Some((_, quantity)) => Some(quantity.clone()),
                    None => automatic(need, side, resource, limits),
                };
                if let Some(quantity) = quantity {
                    sides.entry(side).or_insert(json!({}))[resource] = quantity.into();
                }
            }
        }
        if sides.is_empty() {
            return None;
        }
        Some(sides.into())
    }
}

/// Where podprep chooses an amount, the request equals the limit, so a Guaranteed pod stays one.
fn automatic(need: &Need, side: &str, resource: &str, limits: &Limits) -> Option<String> {
    let own = Quantity::parse(&match resource {
        "memory" => format!("{}Mi", MIB_FOR_PODPREP + need.volumes * MIB_PER_VOLUME),
        _ => SIDECAR_CPU.to_owned(),
    })?;
    let is_cramped = resource == "memory"
        && amount(need.model, "resources.limits", resource).is_some_and(|limit| limit < own);
    // Amounts of podprep's own could pass the pod's, which all its containers share anyway.
    if (need.is_sidecar || is_cramped) && !has_own_resources(need.spec) {
        return Some(limits.nearest_allowed(resource, own).to_string());
    }
    if need.is_sidecar {
        return None;
    }
    let of_app = need.model.text(&format!("resources.{side}.{resource}"));
    of_app.ok()?.map(String::from)
}
