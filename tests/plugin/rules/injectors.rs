//! Each injector's own rules: when it injects, what it redirects, and which ids go around it.

use super::{assert_warning, namespace};
use crate::support::*;

const SHARES: [&str; 1] = ["error shares-proxy-id app"];
const CUT_OFF: [&str; 1] = ["error init-cut-off clone"];
const CLONE: &str = "{name: clone, image: git-sync}";
const HOOK: &str = "lifecycle: {postStart: {exec: {}}}";

fn as_uid(uid: u32, metadata: &str) -> String {
    let spec = format!("securityContext: {{runAsUser: {uid}}}, containers: [{{name: app}}]");
    pod_with(metadata, &spec)
}

fn injected(proxy: &str, annotations: &str, init: &str) -> String {
    pod_with(
        &format!("annotations: {{{annotations}}}"),
        &format!(
            "initContainers: [{init}], containers: [{{{HOOK}, name: {proxy}}}, {{name: app}}]"
        ),
    )
}

#[test]
fn istio_injects_as_its_selectors_say() {
    let (on, off) = ("istio-injection: enabled", "istio-injection: disabled");
    let asks = "labels: {sidecar.istio.io/inject: 'true'}";
    for (labels, metadata, is_injected) in [
        ("istio.io/rev: stable", "", true),
        ("", "labels: {istio.io/rev: stable}", true),
        ("", asks, true),
        (off, asks, false),
        ("istio-injection: disabled, istio.io/rev: stable", "", false),
        ("", "annotations: {sidecar.istio.io/inject: 'true'}", false),
        (on, "annotations: {sidecar.istio.io/inject: 'false'}", false),
        (on, "uid: admitted-without-a-proxy", false),
        ("istio.io/dataplane-mode: ambient", "", false),
    ] {
        let input = as_uid(1337, metadata) + &namespace(&format!("labels: {{{labels}}}"));
        assert_eq!(lint(&input) == SHARES, is_injected, "{input}");
    }
    assert_clean(&changed(
        &as_uid(1337, asks),
        "spec: {",
        "spec: {hostNetwork: true, ",
    ));
    assert_clean(&as_uid(1337, &format!("namespace: kube-system, {asks}")));
}

#[test]
fn istio_redirects_nothing_in_some_pods() {
    for annotation in [
        "inject.istio.io/templates: gateway",
        "inject.istio.io/templates: 'grpc-agent, extra'",
        "sidecar.istio.io/interceptionMode: NONE",
        "traffic.sidecar.istio.io/includeOutboundIPRanges: ''",
    ] {
        let metadata = format!("labels: {{istio.io/rev: a}}, annotations: {{{annotation}}}");
        assert_clean(&as_uid(1337, &metadata));
        let init = format!("{{name: istio-validation}}, {CLONE}");
        assert_clean(&injected("istio-proxy", annotation, &init));
    }
    assert_clean(&pod(
        "containers: [{name: istio-proxy, args: [proxy, router]}, {name: logs}]",
    ));
}

#[test]
fn the_redirects_own_flags_say_which_ids_go_around_it() {
    for (init, proxy, flags) in [
        ("istio-init", "istio-proxy", "-u, '77'"),
        (
            "linkerd-init",
            "linkerd-proxy",
            "--proxy-uid, '1', --proxy-gid, '77'",
        ),
    ] {
        let input = injected(proxy, "", &format!("{{name: {init}, args: [{flags}]}}"));
        let with = |ids| {
            changed(
                &input,
                "name: app",
                &format!("name: app, securityContext: {ids}"),
            )
        };
        assert_eq!(lint(with("{runAsGroup: 77}")), SHARES);
        assert_clean(&with("{runAsUser: 1337, runAsGroup: 1337}"));
    }
}

#[test]
fn on_openshift_istios_proxy_has_the_last_uid_of_the_range() {
    let shop = namespace(
        "labels: {istio-injection: enabled}, annotations: {openshift.io/sa.scc.uid-range: \
         1000/1000}",
    );
    assert_eq!(lint(as_uid(1999, "") + &shop), SHARES);
    assert_clean(&(as_uid(1337, "") + &shop));
}

#[test]
fn an_exempt_port_helps_only_the_wait_for_that_port() {
    for (init, proxy, flag) in [
        ("istio-init", "istio-proxy", "-o"),
        (
            "linkerd-init",
            "linkerd-proxy",
            "--outbound-ports-to-ignore",
        ),
    ] {
        let waiting_for = |port: u16| {
            let wait =
                format!("{{name: w, command: [/podprep, prepare, '--wait=tcp://db:{port}']}}");
            injected(
                proxy,
                "",
                &format!("{{name: {init}, args: [{flag}, '443,5432']}}, {wait}"),
            )
        };
        assert_clean(&waiting_for(5432));
        assert_eq!(lint(waiting_for(3306)), ["error init-cut-off w"]);
        let patient = changed(
            &waiting_for(3306),
            "prepare,",
            "prepare, --on-timeout=continue,",
        );
        assert_eq!(lint(patient), ["warning init-cut-off w"]);
    }
    let by_default = "{name: linkerd-init, args: [--outbound-ports-to-ignore, '4567,4568']}";
    assert_eq!(
        lint(injected(
            "linkerd-proxy",
            "",
            &format!("{by_default}, {CLONE}")
        )),
        CUT_OFF
    );
}

#[test]
fn linkerd_takes_its_uid_from_the_pod_or_the_namespace() {
    let annotations =
        "annotations: {linkerd.io/inject: enabled, config.linkerd.io/proxy-uid: '3000'}";
    assert_eq!(lint(as_uid(3000, annotations)), SHARES);
    assert_clean(&as_uid(2102, annotations));
    assert_eq!(lint(as_uid(3000, "") + &namespace(annotations)), SHARES);
    assert_clean(
        &(as_uid(3000, "annotations: {linkerd.io/inject: disabled}") + &namespace(annotations)),
    );
    assert_clean(&as_uid(2102, "labels: {linkerd.io/inject: enabled}"));
}

#[test]
fn linkerds_control_plane_must_not_wait_for_its_proxy() {
    let spec = "containers: [{name: identity}, {name: linkerd-proxy}]";
    assert_eq!(lint(pod(spec)), ["warning proxy-start-race linkerd-proxy"]);
    assert_clean(&pod_with(
        "labels: {linkerd.io/control-plane-component: identity}",
        spec,
    ));
}

#[test]
fn consuls_cni_plugin_redirects_from_the_start() {
    let init = format!("{CLONE}, {{name: consul-connect-inject-init}}");
    let transparent = "consul.hashicorp.com/transparent-proxy-status: enabled";
    assert_clean(&injected("consul-dataplane", transparent, &init));
    let rules = r#"consul.hashicorp.com/redirect-traffic-config: '{"ProxyUserID":"5995"}'"#;
    let cni = injected(
        "consul-dataplane",
        &format!("{transparent}, {rules}"),
        &init,
    );
    assert_eq!(lint(&cni), CUT_OFF);

    let exempt = "annotations: {consul.hashicorp.com/transparent-proxy-exclude-uids: '7, 8', ";
    let exempting = changed(&cni, "annotations: {", exempt);
    assert_eq!(lint(&exempting), CUT_OFF);
    assert_clean(&changed(
        &exempting,
        "name: clone",
        "name: clone, securityContext: {runAsUser: 8}",
    ));
}

#[test]
fn a_multiport_pod_has_a_consul_proxy_for_each_service() {
    let proxy = |service| {
        format!(
            "{{name: consul-dataplane-{service}, {HOOK}, securityContext: {{runAsUser: 5995}}}}"
        )
    };
    let input = pod(&format!(
        "containers: [{}, {}, {{name: app}}]",
        proxy("web"),
        proxy("admin")
    ));
    assert_clean(&input);
    let sharing = changed(
        &input,
        "name: app",
        "name: app, securityContext: {runAsUser: 5995}",
    );
    assert_eq!(lint(sharing), SHARES);
}

#[test]
fn kuma_reads_a_label_and_records_its_redirect() {
    assert_eq!(
        lint(as_uid(5678, "labels: {kuma.io/sidecar-injection: enabled}")),
        SHARES
    );
    assert_clean(&as_uid(
        5678,
        "annotations: {kuma.io/sidecar-injection: enabled}",
    ));

    let with_outbound = |outbound: &str| {
        let config =
            format!("'redirect: {{inbound: {{excludePorts: [9000]}}, outbound: {outbound}}}'");
        let annotation = format!("traffic.kuma.io/transparent-proxy-config: {config}");
        injected(
            "kuma-sidecar",
            &annotation,
            &format!("{{name: kuma-init}}, {CLONE}"),
        )
    };
    assert_eq!(lint(with_outbound("{enabled: true}")), CUT_OFF);
    assert_clean(&with_outbound("{excludePorts: [22]}"));
    assert_clean(&with_outbound("{enabled: false}"));
}

#[test]
fn a_native_proxy_without_a_startup_probe_holds_nothing_back() {
    let native = |metadata, proxy| {
        let init = format!("{{name: {proxy}, restartPolicy: Always}}");
        pod_with(
            metadata,
            &format!("initContainers: [{init}], containers: [{{name: app}}]"),
        )
    };
    let dapr = native("", "daprd");
    assert_warning(&dapr, "proxy-start-race daprd");
    assert_clean(&changed(
        &dapr,
        "name: app",
        "name: app, command: [/podprep, run, --mesh=dapr, /a]",
    ));
    assert_warning(
        &native(
            "annotations: {config.linkerd.io/proxy-await: disabled}",
            "linkerd-proxy",
        ),
        "proxy-start-race linkerd-proxy",
    );
}

#[test]
fn only_some_webhooks_put_their_proxy_ahead_of_an_init_container() {
    let waiting = |metadata, mesh| {
        let init = format!("{{name: wait, image: podprep, args: [prepare, --mesh={mesh}]}}");
        pod_with(
            metadata,
            &format!("initContainers: [{init}], containers: [{{name: app}}]"),
        )
    };
    let shop = namespace("labels: {istio-injection: enabled}");
    assert_clean(&(waiting("", "istio") + &shop));
    assert_clean(&waiting(
        "annotations: {linkerd.io/inject: enabled}",
        "linkerd",
    ));
    assert_clean(&waiting(
        "labels: {kuma.io/sidecar-injection: enabled}",
        "kuma",
    ));
    let classic = waiting(
        "annotations: {sidecar.istio.io/nativeSidecar: 'false'}",
        "istio",
    ) + &shop;
    assert_eq!(lint(classic), ["warning wait-never-ends wait"]);
    let dapr = "annotations: {dapr.io/enabled: 'true', dapr.io/enable-native-sidecar: 'true'}";
    assert_warning(&waiting(dapr, "auto"), "wait-never-ends wait");
}

#[test]
fn vaults_webhook_needs_a_token_to_hand_on() {
    let asking = pod_with(
        "annotations: {vault.hashicorp.com/agent-inject: 'true'}",
        "automountServiceAccountToken: false, containers: [{name: app}]",
    );
    assert_warning(&asking, "sidecar-without-token -");
    assert_clean(&changed(&asking, "Token: false", "Token: true"));
    let named = "{vault.hashicorp.com/agent-service-account-token-volume-name: t, vault";
    assert_clean(&changed(&asking, "{vault", named));
}
