//! References to the keys of a Secret in the same input.

use super::{assert_warning, secret};
use crate::support::*;

/// `hunter2`, with and without a newline.
const ECHOED: &str = "data: {password: aHVudGVyMgo=}";
const EXACT: &str = "data: {password: aHVudGVyMg==}";

fn using(selector: &str) -> String {
    let variable = format!("{{name: PASS, valueFrom: {{secretKeyRef: {{name: s, {selector}}}}}}}");
    pod(&format!("containers: [{{name: app, env: [{variable}]}}]"))
}

#[test]
fn a_password_that_ends_in_a_newline() {
    let all = pod("containers: [{name: app, envFrom: [{secretRef: {name: s}}]}]");
    for user in [using("key: password"), all] {
        for fields in [ECHOED, r#"stringData: {password: "hunter2\n"}"#] {
            let input = user.clone() + &secret(fields);
            assert_warning(&input, "secret-newline app");
            let printed = plugin(&["lint"], input).stdout;
            assert!(
                !printed.contains("hunter2") && !printed.contains("aHVu"),
                "{printed}"
            );
        }
        assert_clean(&(user.clone() + &secret(EXACT)));
        assert_clean(&(user + &secret(&format!("{ECHOED}, stringData: {{password: a}}"))));
    }
    assert_clean(&(pod("containers: [{name: app}]") + &secret(ECHOED)));
}

#[test]
fn a_key_that_the_secret_lacks() {
    assert_warning(&(using("key: pasword") + &secret(EXACT)), "missing-key app");
    assert_clean(&(using("key: pasword, optional: true") + &secret(EXACT)));
    assert_clean(&(using("key: pasword") + &secret("data: {}")));
    assert_clean(&using("key: pasword"));

    let listing = pod(
        "containers: [{name: app, volumeMounts: [{name: v, mountPath: /v}]}],
        volumes: [{name: v, secret: {secretName: s, items: [{key: pasword, path: p}]}}]",
    ) + &secret(EXACT);
    assert_warning(&listing, "missing-key -");
    assert_clean(&changed(&listing, "pasword", "password"));
}

#[test]
fn a_malformed_secret_is_not_lints_to_refuse() {
    for fields in [
        "data: [a]",
        "data: {password: '!'}",
        "data: {password: null}, type: [a]",
    ] {
        assert_clean(&(using("key: password") + &secret(fields)));
    }
}
