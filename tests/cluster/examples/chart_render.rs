//! What the library chart's templates make of their values.

use serde_json::{Value, json};

use super::chart::Chart;
use crate::harness::{Namespace, assert_contains};

const OWN_IMAGE: &str = "registry.example.com/podprep:0.3.0";
const APP_IMAGE: &str = "registry.example.com/psql:15";

fn one_secret(fields: &str) -> String {
    format!("podprep: {{secrets: [{{secretName: s, mountPath: /s, {fields}}}]}}")
}

fn init_containers(spec: &Value) -> &[Value] {
    spec["initContainers"].as_array().map_or(&[], Vec::as_slice)
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn helm_lints_both_charts() {
    let namespace = Namespace::new("chart-lint");
    let chart = Chart::build(&namespace);
    let report = namespace
        .helm(&[
            "lint",
            "--strict",
            &chart.path("podprep"),
            &chart.path("db-client"),
        ])
        .success();
    assert_contains(&report, "2 chart(s) linted, 0 chart(s) failed");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_mode_survives_however_yaml_reads_it() {
    let namespace = Namespace::new("chart-modes");
    let chart = Chart::build(&namespace);
    for (field, wanted) in [
        ("", "0400"),
        ("mode: 0400", "0400"),
        ("mode: 0644", "0644"),
        ("mode: 0o440", "0440"),
        ("mode: 384", "0600"),
        ("mode: '0600'", "0600"),
        ("mode: '0404'", "0404"),
    ] {
        assert_contains(
            &chart.helm("template", &one_secret(field), &[]).success(),
            &format!(":mode={wanted},"),
        );
    }
    let set = ["--set", "podprep.secrets[0].mode=0640"];
    assert_contains(
        &chart.helm("template", &one_secret(""), &set).success(),
        ":mode=0640,",
    );
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn bad_values_are_refused_by_name() {
    let namespace = Namespace::new("chart-refusals");
    let chart = Chart::build(&namespace);
    for (values, wanted) in [
        (
            one_secret("mode: 400"),
            "the number 400 is ambiguous as a mode; quote it",
        ),
        (
            one_secret("mode: 0404"),
            "the number 260 is ambiguous as a mode; quote it",
        ),
        (one_secret("mode: '256'"), "/secrets/0/mode"),
        (one_secret("mode: '0800'"), "/secrets/0/mode"),
        (one_secret("options: ['owner=0']"), "/secrets/0/options/0"),
        (
            "podprep: {secrets: [{secretName: s, mountPath: relative}]}".into(),
            "/secrets/0/mountPath",
        ),
        ("podprep: {secrets: [{mountPath: /s}]}".into(), "secretName"),
        ("podprep: {wrapper: ['--mesh auto']}".into(), "/wrapper/0"),
        ("podprep: {wrapper: [--mesh, auto]}".into(), "/wrapper/1"),
        ("podprep: {sizeLimit: 8m}".into(), "/sizeLimit"),
        ("podprep: {wach: true}".into(), "wach"),
        ("podprep: {image: ''}".into(), "podprep.image: set it"),
    ] {
        assert_contains(&chart.helm("template", &values, &[]).failure(), wanted);
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn prepare_runs_in_the_apps_image_only_where_no_uid_is_stated() {
    let namespace = Namespace::new("chart-uid");
    let chart = Chart::build(&namespace);
    for (context, wanted) in [
        ("", &[OWN_IMAGE, APP_IMAGE][..]),
        (
            "securityContext: {runAsUser: null}",
            &[OWN_IMAGE, APP_IMAGE],
        ),
        ("securityContext: {runAsUser: 1000}", &[OWN_IMAGE]),
        ("securityContext: {runAsUser: 0}", &[OWN_IMAGE]),
        ("podSecurityContext: {runAsUser: 1000}", &[OWN_IMAGE]),
    ] {
        let spec = chart.render(&format!("podprep: {{wrapper: []}}\n{context}"));
        let images: Vec<_> = init_containers(&spec)
            .iter()
            .map(|container| &container["image"])
            .collect();
        assert_eq!(images, wanted, "{context}");
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_containers_take_the_apps_identity_and_none_of_its_privileges() {
    let namespace = Namespace::new("chart-privileges");
    let spec = Chart::build(&namespace).render(
        "podSecurityContext: {seccompProfile: null}
securityContext: {runAsUser: 1000610000, runAsGroup: 0, privileged: true,
  capabilities: {add: [NET_ADMIN]}}",
    );
    let wanted = json!({
        "runAsUser": 1_000_610_000,
        "runAsGroup": 0,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let contexts: Vec<_> = init_containers(&spec)
        .iter()
        .map(|container| &container["securityContext"])
        .collect();
    assert_eq!(contexts, [&wanted, &wanted]);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_defaults_fix_no_uid_and_leave_admission_nothing_to_add() {
    let namespace = Namespace::new("chart-defaults");
    let spec = Chart::build(&namespace).render("podprep: {watch: true}");
    assert!(!spec.to_string().contains("runAsUser"), "{spec}");

    let [install, sidecar] = init_containers(&spec) else {
        panic!("{spec}")
    };
    for container in [install, sidecar] {
        assert_eq!(container["imagePullPolicy"], "IfNotPresent");
        assert_eq!(
            container["resources"]["limits"],
            json!({"cpu": "100m", "memory": "32Mi"})
        );
        assert_eq!(
            container["resources"]["requests"],
            container["resources"]["limits"]
        );
    }
    for holder in [
        install,
        sidecar,
        &sidecar["startupProbe"]["exec"],
        &spec["containers"][0],
    ] {
        assert!(
            holder["command"]
                .as_array()
                .unwrap()
                .contains(&json!("--no-env")),
            "{holder}"
        );
    }
    let limits: Vec<_> = spec["volumes"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|volume| volume.get("emptyDir"))
        .collect();
    assert_eq!(
        limits,
        [
            &json!({"sizeLimit": "4Mi"}),
            &json!({"medium": "Memory", "sizeLimit": "8Mi"})
        ]
    );
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn with_nothing_to_do_the_templates_add_nothing() {
    let namespace = Namespace::new("chart-idle");
    let chart = Chart::build(&namespace);
    let spec = chart.render("podprep: {image: '', secrets: [], wrapper: []}");
    assert!(!spec.to_string().contains("podprep"), "{spec}");
    assert_eq!(spec["containers"][0]["command"][0], "sh");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn copies_are_followed_by_default_which_an_old_cluster_cannot_do() {
    let namespace = Namespace::new("chart-default");
    let chart = Chart::build(&namespace);
    let spec = chart.render("");
    assert_eq!(
        init_containers(&spec).last().unwrap()["restartPolicy"],
        "Always"
    );
    let old = ["--kube-version=1.28.9"];
    assert_contains(
        &chart.helm("template", "", &old).failure(),
        "podprep.watch=false",
    );
    let once = chart
        .helm("template", "podprep: {watch: false}", &old)
        .success();
    assert!(!once.contains("restartPolicy"));
    assert_contains(
        &once,
        "backup-volumes-excludes: podprep-bin,podprep-staged\n",
    );
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn an_owner_is_looked_up_by_root_in_the_apps_image() {
    let namespace = Namespace::new("chart-owner");
    let values = "podprep: {owner: postgres}\npodSecurityContext: {runAsNonRoot: false}";
    let spec = Chart::build(&namespace).render(values);
    let stager = init_containers(&spec).last().unwrap();
    assert_eq!(stager["image"], APP_IMAGE);
    assert_contains(&stager["command"].to_string(), "--owner=postgres");
    assert_eq!(stager["securityContext"]["runAsUser"], 0);
    assert_eq!(
        stager["securityContext"]["capabilities"]["add"],
        json!(["CHOWN", "SETUID"])
    );
}
