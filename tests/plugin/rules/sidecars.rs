//! Jobs beside a sidecar that is no mesh's or is yet to come, and a container's own restart policy.

use super::assert_warning;
use crate::support::*;

const WORK: &str = "command: [/work]";
/// `{}` and `{"exit_after_auth":true}`.
const STAYS: &str = "vault-agent, env: [{name: VAULT_CONFIG, value: e30=}]";
const EXITS: &str =
    "vault-agent, env: [{name: VAULT_CONFIG, value: eyJleGl0X2FmdGVyX2F1dGgiOnRydWV9}]";

fn job(annotations: &str, app: &str, sidecar: &str) -> String {
    let sidecar = if sidecar.is_empty() {
        String::new()
    } else {
        format!("{{name: {sidecar}}}")
    };
    pod_with(
        &format!("annotations: {{{annotations}}}"),
        &format!("restartPolicy: Never, containers: [{{name: app, {app}}}, {sidecar}]"),
    )
}

fn posting_to(url: &str) -> String {
    format!("command: [/podprep, run, '--shutdown-url=http://127.0.0.1:{url}', /work]")
}

#[test]
fn vault_agent_holds_a_job() {
    let held = ["error job-never-ends vault-agent"];
    let (quits, can_quit) = (
        posting_to("8200/agent/v1/quit"),
        "vault.hashicorp.com/agent-enable-quit: 'true'",
    );
    assert_eq!(lint(job("", WORK, STAYS)), held);
    assert_eq!(lint(job("", &quits, STAYS)), held);
    assert_contains(&explanation(&job("", &quits, STAYS)), "agent-enable-quit");
    assert_warning(&job(can_quit, WORK, STAYS), "job-never-ends vault-agent");
    assert_clean(&job(can_quit, &quits, STAYS));
    assert_clean(&job("", WORK, EXITS));
    assert_clean(&changed(&job("", WORK, STAYS), "Never", "Always"));
}

#[test]
fn the_cloud_sql_proxy_holds_a_job() {
    let proxy = "sql, image: 'gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.14.0'";
    let stoppable = format!("{proxy}, args: [--quitquitquit]");
    for sidecar in [proxy, "sql, image: gce-proxy, command: [/cloud_sql_proxy]"] {
        assert_eq!(lint(job("", WORK, sidecar)), ["error job-never-ends sql"]);
    }
    assert_warning(&job("", WORK, &stoppable), "job-never-ends sql");
    assert_clean(&job("", &posting_to("9091/quitquitquit"), &stoppable));
    assert_clean(&job(
        "",
        WORK,
        &format!("{proxy}, command: [sh, -c, 'a script may stop it']"),
    ));
    assert_warning(
        &job("", WORK, "cloud-sql-proxy, image: mirror/db"),
        "job-never-ends cloud-sql-proxy",
    );
    assert_clean(&pod(&format!(
        "restartPolicy: Never, containers: [{{name: {proxy}}}]"
    )));
}

#[test]
fn a_server_beside_a_job_is_in_doubt() {
    assert_warning(
        &job("", WORK, "logs, image: fluent/fluent-bit"),
        "job-never-ends logs",
    );
    assert_clean(&job("", WORK, "other, image: worker"));
}

#[test]
fn a_classic_sidecar_that_is_yet_to_come() {
    for (asks, cure) in [
        (
            "vault.hashicorp.com/agent-inject",
            "vault.hashicorp.com/agent-pre-populate-only",
        ),
        ("dapr.io/enabled", "dapr.io/enable-native-sidecar"),
        (
            "consul.hashicorp.com/connect-inject",
            "consul.hashicorp.com/enable-consul-dataplane-as-sidecar",
        ),
    ] {
        let asking = job(&format!("{asks}: 'true'"), WORK, "");
        assert_warning(&asking, "job-never-ends app");
        assert_contains(&explanation(&asking), cure);
        assert_clean(&job(&format!("{asks}: 'true', {cure}: 'true'"), WORK, ""));
    }
    assert_clean(&job("linkerd.io/inject: enabled", WORK, ""));
}

#[test]
fn a_containers_own_restart_policy_beats_the_pods() {
    let stops = "command: [/podprep, run, --mesh=istio, --shutdown=always, /work]";
    let retried = ["error shutdown-before-retry app"];
    assert_clean(&job("", stops, "istio-proxy"));
    let with = |policy: &str| job("", &format!("{policy}, {stops}"), "istio-proxy");
    assert_eq!(lint(with("restartPolicy: OnFailure")), retried);
    assert_eq!(
        lint(with(
            "restartPolicy: Never, restartPolicyRules: [{action: Restart}]"
        )),
        retried
    );
    assert_clean(&changed(
        &with("restartPolicy: Never"),
        "Never",
        "OnFailure",
    ));
}

#[test]
fn a_jobs_container_that_always_restarts() {
    let with = |policy| {
        let spec =
            format!("restartPolicy: Never, containers: [{{name: app, restartPolicy: {policy}}}]");
        format!("{{apiVersion: batch/v1, kind: Job, spec: {{template: {{spec: {{{spec}}}}}}}}}")
    };
    assert_eq!(lint(with("Always")), ["error job-never-ends app"]);
    assert_clean(&with("OnFailure"));
}
