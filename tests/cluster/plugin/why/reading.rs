//! What `why` may read, and what it does when it may not.

use serde_json::{Value, json};

use super::{diagnosis, findings, why, workload};
use crate::harness::{Namespace, assert_contains, eventually, in_cluster, run};
use crate::plugin::shell;

/// A kubeconfig whose context `limited` acts as a user who may only read these, in this namespace.
pub fn reader(namespace: &Namespace, user: &str, resources: &str) -> tempfile::NamedTempFile {
    let (role, subject) = (format!("--role={user}"), format!("--user={user}"));
    namespace
        .kubectl(&[
            "create",
            "role",
            user,
            "--verb=get,list",
            &format!("--resource={resources}"),
        ])
        .success();
    namespace
        .kubectl(&["create", "rolebinding", user, &role, &subject])
        .success();
    eventually("the role to apply", || {
        namespace
            .kubectl(&["get", "pods", &format!("--as={user}")])
            .succeeded()
            .then_some(())
    });

    let view = ["config", "view", "--flatten", "--minify", "--output=json"];
    let mut config: Value = run(in_cluster("kubectl").args(view), "")
        .success()
        .parse()
        .unwrap();
    config["users"][0]["user"]["as"] = user.into();
    config["contexts"][0]["name"] = "limited".into();
    config["current-context"] = "".into();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    file
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn namespaced_read_rights_are_enough_and_fewer_still_give_an_answer() {
    let namespace = Namespace::new("why-rights");
    let spec = json!({"securityContext": {"runAsUser": super::UID}, "containers": [shell("app", "whoami")]});
    namespace.apply(workload("Deployment", spec));
    diagnosis(&namespace, "deployment/faulty", "passwd-entry-missing");
    let pod = namespace.pod_labelled("app=faulty");
    let ask = |config: &tempfile::NamedTempFile, rule: &str| {
        let flag = format!("--kubeconfig={}", config.path().display());
        // Between two crashes there is a moment in which the container has not yet logged.
        eventually(rule, || {
            let outcome = why(&namespace, &[&flag, "--context=limited", pod.name()]);
            let finding = findings(&outcome).pop()?;
            (finding["rule"] == rule).then_some((finding, outcome.stderr))
        })
    };

    let all = reader(
        &namespace,
        "all",
        "pods,pods/log,events,replicasets,deployments",
    );
    let (finding, warnings) = ask(&all, "passwd-entry-missing");
    assert!(!warnings.contains("forbidden"), "{warnings}");
    assert_contains(
        finding["fix"].as_str().unwrap(),
        &format!(
            "--context=limited -n {} get deployment/faulty",
            namespace.name()
        ),
    );

    let (_, warnings) = ask(&reader(&namespace, "few", "pods"), "not-recognised");
    for missing in ["logs", "events", "the pod's controller"] {
        assert_contains(&warnings, &format!("going on without {missing}"));
    }
}
