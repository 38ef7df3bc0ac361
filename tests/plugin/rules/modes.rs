//! Modes, and the programs that mind them.

use super::{assert_warning, secret};
use crate::support::*;

const MONGOD: &str = "command: [mongod, --replSet, a, --keyFile, /keys/k]";

fn mounting(context: &str, app: &str, fields: &str) -> String {
    pod(&format!(
        "securityContext: {{{context}}}, volumes: [{{name: v, secret: {{secretName: s, \
         {fields}}}}}],
         containers: [{{name: app, volumeMounts: [{{name: v, mountPath: /keys}}], {app}}}]"
    ))
}

#[test]
fn fsgroup_is_a_warning_only_where_a_program_minds() {
    let widened = |app| mounting("fsGroup: 1", app, "defaultMode: 0400");
    for input in [
        widened(MONGOD),
        widened("env: [{name: PGPASSFILE, value: /keys/k}]"),
        widened("env: [{name: GIT_SSH_COMMAND, value: 'ssh -i /keys/k'}]"),
        changed(&widened(""), "/keys", "/home/app/.ssh"),
        changed(
            &widened(""),
            "/keys",
            "/var/lib/rabbitmq/.erlang.cookie, subPath: k",
        ),
        widened("") + &secret("data: {id_ed25519: ''}"),
    ] {
        assert_eq!(
            lint(&input),
            ["warning fsgroup-widens-secret app"],
            "{input}"
        );
    }
    for input in [
        widened(""),
        widened("env: [{name: PGPASSFILE, value: /other/k}]"),
        widened("env: [{name: PGSSLKEY, value: /keys/k}]"),
        widened("command: [sh, -c, 'cp /keys/id_rsa /tmp; ssh -i /tmp/id_rsa a']")
            + &secret("data: {id_rsa: ''}"),
        widened("") + &secret("data: {tls.key: ''}"),
    ] {
        assert_eq!(
            lint_with(&["--notes"], &input),
            ["note fsgroup-widens-secret app"],
            "{input}"
        );
    }
}

#[test]
fn the_default_mode_is_too_open_for_a_picky_program() {
    let refused = mounting("", MONGOD, "");
    assert_eq!(lint(&refused), ["error secret-too-open app"]);
    assert_contains(
        &explanation(&refused),
        "/keys/k is 0644 in volume v, and MongoDB refuses",
    );
    assert_clean(&mounting("", MONGOD, "defaultMode: 0400"));
    assert_clean(&mounting("", &changed(MONGOD, "/keys/k", "/copy/k"), ""));

    // Something that the manifest does not show may come between.
    for app in [
        "image: mongo, args: [--keyFile=/keys/k]",
        "command: [sh, -c, 'exec mongod --keyFile $(D)/k'], env: [{name: D, value: /keys}]",
        "env: [{name: URL, value: 'postgres://db/a?sslkey=/keys/k&sslmode=require'}]",
        "env: [{name: JAVA_OPTS, value: '-Dcom.sun.management.jmxremote.password.file=/keys/k'}]",
    ] {
        assert_warning(&mounting("", app, ""), "secret-too-open app");
    }
    let at_home = changed(&mounting("", "", ""), "/keys", "/root") + &secret("data: {.pgpass: ''}");
    assert_warning(&at_home, "secret-too-open app");
}

#[test]
fn each_program_has_its_own_demand() {
    let ssh = "command: [ssh, -i, /keys/k, host]";
    assert_warning(&mounting("runAsUser: 0", ssh, ""), "secret-too-open app");
    assert_clean(&mounting("runAsUser: 1000", ssh, ""));
    assert_clean(&mounting("runAsNonRoot: true", ssh, ""));

    let postgres = "command: [postgres, -c, ssl_key_file=/keys/k]";
    assert_eq!(
        lint(mounting("fsGroup: 1", postgres, "")),
        ["error secret-too-open app"]
    );
    assert_clean(&mounting("fsGroup: 1", postgres, "defaultMode: 0640"));
}

#[test]
fn an_octal_mode_without_its_zero() {
    let with = |fields| mounting("", "", fields);
    assert_warning(&with("defaultMode: 400"), "decimal-mode -");
    assert_contains(
        &explanation(&with("defaultMode: 400")),
        "means 0620\nwrite 0400 in YAML, or 256",
    );
    assert_eq!(
        lint(with("items: [{key: a, path: a, mode: 644}]")),
        ["error decimal-mode -"]
    );
    assert_eq!(
        lint(changed(&with("defaultMode: 755"), "secret:", "configMap:")),
        ["error decimal-mode -"]
    );
    for meant in [
        "defaultMode: 420",
        "defaultMode: 511",
        "defaultMode: 0620",
        "defaultMode: 0644",
    ] {
        assert_clean(&with(meant));
    }
}

#[test]
fn a_volume_that_is_annotated_for_staging_will_be_a_copy() {
    for faulty in [
        mounting("runAsUser: 1", "", "defaultMode: 0400"),
        mounting("fsGroup: 1", MONGOD, "defaultMode: 0400"),
        mounting("", MONGOD, ""),
        mounting("", "command: [sh, -c, 'chmod 400 /keys/k']", ""),
    ] {
        let with = |metadata| changed(&faulty, "name: p,", &format!("name: p, {metadata}"));
        assert_clean(&with("annotations: {podprep/volumes: 'v, v'}"));
        // Admission is over, and made no copy.
        assert_eq!(
            lint(with("uid: u, annotations: {podprep/volumes: v}")).len(),
            1
        );
    }
}

#[test]
fn a_volumes_name_stays_text_in_a_cure() {
    let faulty = mounting("", MONGOD, "").replace("name: v,", "name: v$(touch X),");
    assert_contains(&explanation(&faulty), "--volume 'v$(touch X)'");
}
