//! Pod templates in kinds that `inject` has never heard of, and in a Kustomize ResourceList.

use std::fs;

use serde_json::{Value, json};

use super::{app, injected, manifest};
use crate::support::*;

fn template() -> Value {
    json!({"spec": manifest(&[], &[app("app", Some(1))])["spec"]})
}

fn object(version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": "x"}, "spec": spec})
}

#[test]
fn a_pod_template_is_found_in_any_kind() {
    let expected = injected(&[], &manifest(&[], &[app("app", Some(1))]));
    let plain = json!({"template": template()});
    let groups = json!({"head": plain, "workers": [{"size": 1}, {"podTemplate": template()}]});
    let bare = json!({"apiVersion": "v1", "kind": "PodTemplate", "template": template()});
    for (input, places) in [
        (
            object("v1", "ReplicationController", plain.clone()),
            &["/spec/template"][..],
        ),
        (
            object("argoproj.io/v1alpha1", "Rollout", plain),
            &["/spec/template"],
        ),
        (bare, &["/template"]),
        (
            object("example.com/v1", "Cluster", groups),
            &["/spec/head/template", "/spec/workers/1/podTemplate"],
        ),
    ] {
        let output: Value = plugin(&INJECT, input.to_string())
            .success()
            .parse()
            .unwrap();
        for place in places {
            assert_eq!(output.pointer(place).unwrap()["spec"], expected, "{place}");
        }
    }
}

#[test]
fn what_only_looks_like_a_pod_is_left_alone() {
    let passwd = ["inject", "--image=podprep:1", "--passwd"];
    // An operator merges these containers into a pod of its own making.
    let merged = object("example.com/v1", "Prometheus", template()["spec"].take());
    let outcome = plugin(&passwd, merged.to_string());
    assert_eq!(
        (outcome.stdout, outcome.stderr),
        (merged.to_string(), String::new())
    );

    for container in [
        json!({"name": "search"}),
        json!({"image": "app:1"}),
        json!({"name": "*", "image": "*:*"}),
        json!({"name": "app", "image": "app:1", "securityContext": {"runAsUser": ">0"}}),
    ] {
        let spec = json!({"podTemplate": {"spec": {"containers": [container]}}});
        let input = object("example.com/v1", "Search", spec).to_string();
        let outcome = plugin(&passwd, &input);
        assert_contains(
            &outcome.stderr,
            "Search/x: its pod template is not a whole pod",
        );
        assert_eq!(outcome.success(), input);
    }
}

#[test]
fn a_resource_list_brings_the_options() {
    let pod = manifest(&[], &[app("app", Some(1))]);
    let list = |data: Value| {
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        json!({"kind": "ResourceList", "functionConfig": config, "items": [pod]}).to_string()
    };
    let spec_after = |command: &[&str], data| {
        let output: Value = plugin(command, list(data)).success().parse().unwrap();
        output["items"][0]["spec"].clone()
    };
    let data = json!({"image": "podprep:1", "volumes": "keys", "watch": true, "resources": "none"});
    assert_eq!(
        spec_after(&["inject"], data),
        injected(&["--watch", "--resources=none"], &pod)
    );
    let overridden = json!({"image": "other:1"});
    assert_eq!(spec_after(&INJECT, overridden), injected(&[], &pod));

    plugin(&["inject"], list(json!({}))).assert_refused("data.image");
    plugin(&["inject"], list(json!({"volume": "keys"}))).assert_refused("the keys are image");
    plugin(&["inject"], list(json!({"mode": "256"}))).assert_refused("functionConfig: mode:");
}

#[test]
fn recursion_reads_a_tree_in_order_and_follows_no_link() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    fs::create_dir_all(root.join("chart/templates")).unwrap();
    fs::write(root.join("chart/templates/a.yaml"), "kind: A\n").unwrap();
    fs::write(root.join("chart/z.yaml"), "kind: Z\n").unwrap();
    std::os::unix::fs::symlink(root, root.join("chart/loop")).unwrap();
    let command = ["inject", "--image=podprep:1", "-f", root.to_str().unwrap()];
    plugin(&command, "").assert_refused("add -R");
    let output = plugin(&[&command[..], &["-R"]].concat(), "").success();
    assert_eq!(output, "kind: A\n---\nkind: Z\n");
}
