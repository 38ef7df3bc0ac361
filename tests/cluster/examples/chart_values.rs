//! The library chart's images, workloads, sources, volumes, accounts and reload signal.

use std::fs;

use serde_json::{Value, json};

use super::chart::Chart;
use super::example::{assert_no_warning, baseline_namespace, to_json};
use crate::harness::{Namespace, assert_contains, eventually};

/// Two workloads of one chart. Each runs `.Values.script` and has the volume `data`, in which an
/// earlier init container has left a file of root's.
const TWO_WORKLOADS: &str = r#"
{{- range $name := .Values.names }}
{{- $podprep := dict "root" $ "workload" $name "image" $.Values.image
      "securityContext" $.Values.securityContext "podSecurityContext" $.Values.podSecurityContext }}
---
apiVersion: v1
kind: Pod
metadata: {name: {{ $name }}}
spec:
  securityContext: {{ toJson $.Values.podSecurityContext }}
  initContainers:
    - name: fill
      image: busybox:local
      command: [sh, -ec, mkdir -m 700 /data/old; touch /data/old/file]
      securityContext: {runAsUser: 0, runAsNonRoot: false}
      volumeMounts: [{name: data, mountPath: /data}]
    {{- include "podprep.initContainers" $podprep | nindent 4 }}
  containers:
    - name: app
      image: {{ $.Values.image }}
      command:
        {{- include "podprep.command" $podprep | nindent 8 }}
        - sh
        - -c
        - {{ quote $.Values.script }}
      securityContext: {{ toJson $.Values.securityContext }}
      volumeMounts:
        - {name: data, mountPath: /data}
        {{- include "podprep.volumeMounts" $podprep | nindent 8 }}
  volumes:
    - {name: data, emptyDir: {}}
    {{- include "podprep.volumes" $podprep | nindent 4 }}
{{- end }}
"#;

fn with_two_workloads(namespace: &Namespace) -> Chart<'_> {
    let chart = Chart::build(namespace);
    fs::write(
        chart.path("db-client/templates/deployment.yaml"),
        TWO_WORKLOADS,
    )
    .unwrap();
    chart
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn an_image_may_be_given_in_parts() {
    let namespace = Namespace::new("chart-image");
    let chart = Chart::build(&namespace);
    let digest = format!("sha256:{}", "a".repeat(64));
    for (parts, global, wanted) in [
        (
            "registry: r.io, tag: '1'".into(),
            "",
            "r.io/tools/podprep:1".into(),
        ),
        (
            "registry: r.io, tag: '1'".into(),
            "imageRegistry: m.io",
            "m.io/tools/podprep:1".into(),
        ),
        (
            format!("digest: '{digest}'"),
            "",
            format!("tools/podprep@{digest}"),
        ),
    ] {
        let values = format!(
            "{{global: {{{global}}}, podprep: {{image: {{repository: tools/podprep, {parts}}}}}}}"
        );
        assert_contains(
            &chart.helm("template", &values, &[]).success(),
            &format!("\"{wanted}\""),
        );
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn enabled_turns_everything_off_and_each_workload_has_its_own_settings() {
    let namespace = Namespace::new("chart-workloads");
    let values = "
names: [web, worker, cron]
podprep:
  workloads:
    worker: {secrets: [{secretName: queue, mountPath: /run/queue}], wrapper: []}
    cron: {enabled: false}";
    let chart = with_two_workloads(&namespace);
    let pods = to_json(&namespace, &chart.helm("template", values, &[]).success());
    let [web, worker, cron] = ["web", "worker", "cron"].map(|name| {
        let pod = pods.iter().find(|pod| pod["metadata"]["name"] == name);
        pod.unwrap()["spec"].to_string()
    });
    assert!(web.contains("pgpass") && web.contains("--mesh") && !web.contains("queue"));
    assert!(!worker.contains("pgpass") && !worker.contains("--mesh") && worker.contains("queue"));
    assert!(!cron.contains("podprep"), "{cron}");
    let off = chart.helm("template", values, &["--set", "podprep.enabled=false"]);
    assert!(!off.success().contains("podprep"));
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn values_that_cannot_work_are_refused() {
    let namespace = Namespace::new("chart-conflicts");
    let chart = Chart::build(&namespace);
    for (values, wanted) in [
        ("own: [{volume: data}]", "State a runAsUser"),
        ("image: {repository: podprep}", "a tag or a digest"),
        ("workloads: {client: {wach: true}}", "wach"),
        ("reloadSignal: HUP, secrets: []", "nothing to watch"),
        (
            "seed: [{path: '{{ .Release.Name }}'}]",
            "not an absolute path",
        ),
        (
            "secrets: [{secretName: s, mountPath: /s, subPath: k, options: [atomic]}]",
            "a subPath",
        ),
    ] {
        let values = format!("podprep: {{{values}}}");
        assert_contains(&chart.helm("template", &values, &[]).failure(), wanted);
    }
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_app_containers_seccomp_profile_is_not_copied() {
    let namespace = Namespace::new("chart-seccomp");
    let values = "securityContext: {seccompProfile: {type: Localhost, localhostProfile: app.json}}";
    let spec = Chart::build(&namespace).render(values);
    let containers = spec["initContainers"].as_array().unwrap().iter();
    let profiles: Vec<&Value> = containers
        .map(|container| &container["securityContext"]["seccompProfile"])
        .collect();
    assert_eq!(profiles, [&json!({"type": "RuntimeDefault"}); 2]);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn one_pod_gets_its_volumes_account_files_and_reload_signal() {
    let namespace = baseline_namespace("chart-everything");
    namespace.set_secret("tls", &[("tls.pem", "first")]);
    namespace
        .kubectl(&["create", "configmap", "conf", "--from-literal=app.ini=x=1"])
        .success();
    let values = r#"
names: [web]
image: debian:local
script: trap 'echo reloaded $(cat /run/tls/tls.pem)' HUP; echo started; while :; do sleep 0.1; done
securityContext: {runAsUser: 1000610000}
podSecurityContext: {fsGroup: 1337}
podprep:
  image: podprep:local
  wrapper: []
  secrets: [{secretName: tls, mountPath: /run/tls, mode: "0440", options: [atomic]}]
  configMaps: [{configMapName: conf, subPath: app.ini, mountPath: "/etc/{{ .Release.Name }}.ini"}]
  own: [{volume: data}]
  seed: [{path: /etc/nginx}, {path: /etc/nginx/snippets, volume: data, options: [keep]}]
  passwd: true
  workloads: {web: {reloadSignal: HUP}}"#;
    with_two_workloads(&namespace)
        .helm("install", values, &[])
        .success();
    let pod = namespace.pod("web");
    pod.wait_for_log("app", "started");
    assert_no_warning(&namespace, &pod);

    let writes = "touch /data/old/file /etc/nginx/nginx.conf ~/file && ls /data/snakeoil.conf";
    pod.sh("app", writes).success();
    let seen = "id -un; readlink /run/tls/tls.pem; cat /etc/demo.ini; echo; \
                stat -Lc '%a %u:%g' /run/tls /run/tls/..data /run/tls/tls.pem /etc/demo.ini";
    let seen = pod.sh("app", seen).success();
    let (name, seen) = seen.split_once('\n').unwrap();
    assert_ne!(name, "1000610000");
    assert_eq!(
        seen.replace("1000610000:1337", "app"),
        "..data/tls.pem\nx=1\n2750 app\n2755 app\n440 app\n400 app\n"
    );

    namespace.set_secret("tls", &[("tls.pem", "second")]);
    eventually("the app to be told", || {
        pod.sync_volumes();
        pod.logs("app").contains("reloaded second").then_some(())
    });
}
