//! The workload that is tried, and its pod template as plain JSON.

use serde_json::{Value, json};

use crate::plugin::error::{Error, Invalid};
use crate::plugin::model::{Object, Pod};
use crate::plugin::why::{Evidence, Family, nest, template_keys};
use crate::plugin::yaml::Node;

pub struct Subject {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    /// A Pod, with a volume for each of a StatefulSet's claim templates.
    pub template: Value,
    /// The Namespace, if it could be read.
    pub surroundings: Option<Value>,
    /// A node on which one of its pods runs, and so its claims are attached.
    pub node: Option<String>,
}

impl Subject {
    /// The first pod or workload in the evidence, or the controller that made it.
    pub fn first_in(evidence: &Evidence) -> Result<Subject, Error> {
        let objects = evidence.objects()?;
        let family = Family::new(&objects);
        let Some(named) = objects.iter().find(|object| object.pod_paths().is_some()) else {
            return Err(Error::CannotTry(
                "the input holds no pod or workload".into(),
            ));
        };
        let workload = family.eldest(named);
        let whole = workload.node.to_json();
        let template = template_keys(workload.kind)
            .iter()
            .fold(&whole, |it, key| &it[key]);
        let metadata = &template["metadata"];
        let mut template = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": workload.name,
                "labels": metadata["labels"],
                "annotations": metadata["annotations"],
            },
            "spec": template["spec"],
        });
        with_pod(&template, |_| ())?;
        if workload.kind.ends_with("Job") && template["spec"]["restartPolicy"].is_null() {
            template["spec"]["restartPolicy"] = json!("Never");
        }
        for claim in items(&whole["spec"]["volumeClaimTemplates"]) {
            let name = claim["metadata"]["name"].as_str().unwrap_or_default();
            let source = json!({"claimName": format!("{name}-{}-0", workload.name)});
            let volume = json!({"name": name, "persistentVolumeClaim": source});
            push(&mut template["spec"]["volumes"], volume);
        }
        let mut pods = family.pods_of(family.current(workload)).into_iter();
        let surroundings = objects.iter().find(|object| object.kind == "Namespace");
        Ok(Subject {
            kind: workload.kind.to_owned(),
            name: workload.name.to_owned(),
            namespace: workload.namespace.map(String::from),
            template,
            surroundings: surroundings.map(|object| object.node.to_json()),
            node: pods.find_map(|pod| Some(pod.node.text("spec.nodeName").ok()??.to_owned())),
        })
    }

    /// A patch of the template, as one of the workload.
    pub fn nest(&self, patch: &Value) -> Value {
        nest(template_keys(&self.kind), patch.clone())
    }
}

pub fn as_pod(node: &Node) -> Object<'_> {
    Object {
        node,
        kind: "Pod",
        group: "",
        name: "",
        namespace: None,
    }
}

/// Looks at a template through the model.
pub fn with_pod<T>(template: &Value, look: impl FnOnce(&Pod) -> T) -> Result<T, Error> {
    let node = Node::from(template.clone());
    let refuse = |fault: Invalid| Error::CannotTry(fault.reason);
    match Pod::of(&as_pod(&node)).map_err(refuse)? {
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
