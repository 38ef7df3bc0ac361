//! A chart that one does not own, cured on its way to the cluster.

use super::broken_rules;
use crate::harness::{Namespace, assert_contains, in_cluster_with_plugin, run};

const CHART: &str = "tests/cluster/plugin/chart";

#[test]
#[ignore = "needs a cluster: tests/all"]
fn a_chart_that_dies_on_chmod_runs_through_the_post_renderer() {
    let namespace = Namespace::restricted("post-renderer");
    let plugins = tempfile::tempdir().unwrap();
    let helm = |arguments: &[&str]| {
        let mut helm = in_cluster_with_plugin("helm");
        helm.env("HELM_DATA_HOME", plugins.path())
            .args(["--namespace", namespace.name()]);
        run(helm.args(arguments), "").success()
    };

    assert_eq!(
        broken_rules(&helm(&["template", CHART])),
        ["changes-read-only"]
    );
    helm(&["install", "plain", CHART]);
    let plain = namespace.pod_labelled("app=plain");
    assert_eq!(plain.wait_terminated("app").code, 1);
    plain.wait_for_log("app", "Read-only file system");

    helm(&["plugin", "install", "examples/post-renderer"]);
    let post_renderer = [
        "--post-renderer=podprep",
        "--post-renderer-args=--volume=keys",
        "--post-renderer-args=--image=podprep:local",
    ];
    helm(&[&["install", "staged", CHART], &post_renderer[..]].concat());
    assert_contains(
        &namespace
            .pod_labelled("app=staged")
            .wait_for_log("app", "serving"),
        "with 400 1000",
    );
    assert_eq!(broken_rules(&helm(&["get", "manifest", "staged"])), [""; 0]);
}
