//! What the README and the manual print for the plugin's users.

use std::process::Command;

use serde_json::json;

use crate::support::*;

fn page(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn is_accepted(command: &[&str]) -> bool {
    let spec = json!({"containers": [{"name": "app", "image": "app:1", "command": command}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    !lint(pod.to_string())
        .iter()
        .any(|finding| finding.contains("podprep-usage"))
}

#[test]
fn the_readmes_entrypoint_is_accepted() {
    let readme = page("README.md");
    let line = readme
        .lines()
        .find_map(|line| line.strip_prefix("ENTRYPOINT "))
        .unwrap();
    let entrypoint: Vec<&str> = serde_json::from_str(line).unwrap();
    assert!(is_accepted(&[&entrypoint[..], &["/app"]].concat()));
    assert!(!is_accepted(&[
        "/podprep",
        "run",
        "--own=/data:mod=0600",
        "/app"
    ]));
}

#[test]
#[ignore = "needs Helm: tests/all"]
fn the_plugin_for_argo_cd_renders_a_chart_and_fails_if_helm_does() {
    let manual = page("docs/kubernetes.md");
    assert_contains(&manual, "command: [bash, -o, pipefail, -c]");
    let script = manual
        .lines()
        .find_map(|line| line.strip_prefix("      - "))
        .unwrap();
    let chart = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(chart.path().join(name), text).unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    write("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    let plugins = std::path::Path::new(PLUGIN).parent().unwrap().display();
    let generate = || {
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", script])
            .current_dir(&chart);
        bash.env(
            "PATH",
            format!("{plugins}:{}", std::env::var("PATH").unwrap()),
        );
        run(
            bash.envs([("ARGOCD_APP_NAME", "web"), ("ARGOCD_APP_NAMESPACE", "shop")]),
            "",
        )
    };

    let annotated = "  template:\n    metadata: {annotations: {podprep/volumes: keys}}\n";
    write(
        "templates/web.yaml",
        &changed(UNREADABLE, "  template:\n", annotated),
    );
    assert_contains(&generate().success(), "name: podprep-stage");
    write("templates/web.yaml", "{{ fail \"broken\" }}");
    generate().assert_refused("broken");
}
