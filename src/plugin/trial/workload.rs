//! The workload that is tried, and its pod template as plain JSON.

use serde_json::{Value, json};

use crate::plugin::error::{Error, Invalid};
use crate::plugin::model::{Object, Pod};
use crate::plugin::why::{Evidence, Family, nest};
use crate::plugin::yaml::Node;

pub struct Workload {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    /// A Pod, with a volume for each of a StatefulSet's claim templates.
    pub template: Value,
    /// The Namespace, if it could be read.
    pub namespace_object: Option<Value>,
    /// A node on which one of its pods runs, and so its claims are attached.
    pub node: Option<String>,
    template_keys: &'static [&'static str],
}

impl Workload {
    /// The first pod or workload in the evidence, or the controller that made it.
    pub fn first_in(evidence: &Evidence) -> Result<Workload, Error> {
        let objects = evidence.objects()?;
        let family = Family::new(&objects);
        let Some(named) = objects
            .iter()
            .find(|object| object.template_keys().is_some())
        else {
            return Err(Error::CannotTry(
                "the input holds no pod or workload".into(),
            ));
        };
        let owner = family.top_owner(named);
        let whole = owner.node.to_json();
        let template_keys = owner.template_keys().unwrap_or_default();
        let template = template_keys.iter().fold(&whole, |it, key| &it[key]);
        let metadata = &template["metadata"];
        let mut template = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": owner.name,
                "labels": metadata["labels"],
                "annotations": metadata["annotations"],
            },
            "spec": template["spec"],
        });
        with_pod(&template, |_| ())?;
        if owner.kind.ends_with("Job") && template["spec"]["restartPolicy"].is_null() {
            template["spec"]["restartPolicy"] = json!("Never");
        }
        for claim in items(&whole["spec"]["volumeClaimTemplates"]) {
            let name = claim["metadata"]["name"].as_str().unwrap_or_default();
            let source = json!({"claimName": format!("{name}-{}-0", owner.name)});
            let volume = json!({"name": name, "persistentVolumeClaim": source});
            push(&mut template["spec"]["volumes"], volume);
        }
        let mut pods = family.pods_of(family.current(owner)).into_iter();
        let namespace_object = objects.iter().find(|object| object.kind == "Namespace");
        Ok(Workload {
            template_keys,
            kind: owner.kind.to_owned(),
            name: owner.name.to_owned(),
            namespace: owner.namespace.map(String::from),
            template,
            namespace_object: namespace_object.map(|object| object.node.to_json()),
            node: pods.find_map(|pod| Some(pod.node.text("spec.nodeName").ok()??.to_owned())),
        })
    }

    /// A patch of the template, as one of the workload.
    pub fn nest(&self, patch: &Value) -> Value {
        nest(self.template_keys, patch.clone())
    }
}

/// Looks at a template through the model.
pub fn with_pod<T>(template: &Value, look: impl FnOnce(&Pod) -> T) -> Result<T, Error> {
    let node = Node::from(template.clone());
    let refuse = |fault: Invalid| Error::CannotTry(fault.reason);
    match Pod::of(&Object::of_template(&node)).map_err(refuse)? {
        Some(pod) if pod.apps().next().is_some() => Ok(look(&pod)),
        _ => Err(Error::CannotTry("its pod has no container".into())),
    }
}

/// None, for a list that is absent.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn items_mut(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

pub fn push(list: &mut Value, item: Value) {
    *list = items(list).cloned().chain([item]).collect();
}

pub fn remove(object: &mut Value, fields: &[&str]) {
    if let Some(entries) = object.as_object_mut() {
        entries.retain(|field, _| !fields.contains(&field.as_str()));
    }
}
