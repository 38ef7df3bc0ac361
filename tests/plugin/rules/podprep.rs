//! podprep's own arguments, read as the kubelet and the container will read them.

use std::process::Command;

use super::assert_warning;
use crate::support::*;

const USAGE: [&str; 1] = ["error podprep-usage s"];
const MOUNT: [&str; 1] = ["error podprep-mount s"];

fn staging(options: &str, fields: &str) -> String {
    pod(&format!(
        "initContainers: [{{name: s, image: 'podprep:1', args: [prepare, {options}],
           volumeMounts: [{{name: in, mountPath: /in}}, {{name: out, mountPath: /out}}],
           {fields}}}],
         volumes: [{{name: in, secret: {{secretName: s}}}}, {{name: out, emptyDir: {{}}}}]"
    ))
}

#[test]
fn arguments_that_podprep_refuses() {
    let misspelt = staging("'--cpy=/in:/out'", "");
    assert_eq!(lint(&misspelt), USAGE);
    assert_contains(&explanation(&misspelt), "unknown option --cpy");
    assert_contains(&explanation(&misspelt), "--copy");
    assert_eq!(lint(staging("--mode=999", "")), USAGE);
    assert_eq!(lint(changed(&staging("", ""), "prepare", "prepar")), USAGE);
    assert_eq!(
        lint(pod("containers: [{name: s, command: [/podprep, run]}]")),
        USAGE
    );
    let mistyped = staging("", "env: [{name: PODPREP_CPY, value: a}]");
    assert_eq!(lint(mistyped), USAGE);
    assert_warning(
        &staging("", "env: [{name: PODPREP_SOMETHING_ELSE, value: a}]"),
        "podprep-usage s",
    );
    assert_clean(&pod(
        "containers: [{name: other, image: tool, args: [run, --mesh=a]}]",
    ));
}

#[test]
fn a_hidden_value_proves_nothing() {
    let hidden = "env: [{name: X, valueFrom: {configMapKeyRef: {name: c, key: k}}}]";
    for options in [
        "'--mode=$(X)'",
        "'--copy=$(X):/out'",
        "'--copy=/in:$(X)'",
        "'$(X)'",
        "'--copy=${env:X}:/out'",
        "'--wait=tcp://db:${env:FROM_THE_IMAGE}'",
    ] {
        assert_clean(&staging(options, hidden));
    }
    assert_clean(&staging(
        "",
        &changed(hidden, "name: X", "name: PODPREP_MODE"),
    ));
    assert_eq!(lint(staging("'--copy=$(X):/out', --cpy", hidden)), USAGE);
}

#[test]
fn a_refusal_does_not_show_a_variables_value() {
    let input = staging("'--mode=$(PASS)'", "env: [{name: PASS, value: hunter2}]");
    assert_eq!(lint(&input), USAGE);
    assert!(!explanation(&input).contains("hunter2"));
}

#[test]
fn a_source_that_nothing_mounts() {
    assert_clean(&staging("'--copy=/in:/out'", ""));
    let unmounted = staging("'--copy=/inn:/out'", "");
    assert_eq!(lint(&unmounted), MOUNT);
    assert_clean(&changed(
        &unmounted,
        "image: 'podprep:1'",
        "image: app, command: [/podprep]",
    ));
    assert_clean(&staging("'--copy=/inn:/out:optional'", ""));
    assert_clean(&staging(
        "'--copy=/var/run/secrets/kubernetes.io/serviceaccount:/out'",
        "",
    ));
    let vault = "name: p, annotations: {vault.hashicorp.com/agent-inject: 'true'}";
    assert_clean(&changed(&unmounted, "name: p,", vault));
}

#[test]
fn variables_are_filled_in_anywhere_in_a_word() {
    let from = |word, value| {
        let env =
            format!("env: [{{name: ROOT, value: {value}}}, {{name: SRC, value: '$(ROOT)/k'}}]");
        staging(&format!("'--copy={word}:/out/k'"), &env)
    };
    for word in ["$(SRC)", "${env:SRC}"] {
        assert_clean(&from(word, "/in"));
        assert_eq!(lint(from(word, "/gone")), MOUNT, "{word}");
    }
}

#[test]
fn a_relative_path_starts_in_the_containers_directory() {
    assert_clean(&staging("'--copy=in:out'", ""));
    assert_clean(&staging("'--copy=k:/out/k'", "workingDir: /in"));
    let unmounted = staging("'--copy=k:/out/k'", "");
    let from_elsewhere = run(
        Command::new(PLUGIN).arg("lint").current_dir("/usr"),
        unmounted,
    );
    assert_contains(
        &from_elsewhere.stdout,
        "it reads /k, but nothing is mounted there",
    );
}

#[test]
fn a_destination_that_is_of_no_use() {
    assert_eq!(lint(staging("'--copy=/in/a:/in/b'", "")), MOUNT);
    let read_only_root = "securityContext: {readOnlyRootFilesystem: true}";
    assert_eq!(lint(staging("'--copy=/in:/tmp/k'", read_only_root)), MOUNT);
    assert_warning(&staging("'--copy=/in:/tmp/k'", ""), "podprep-mount s");
    assert_clean(&staging("'--copy=/in:/dev/shm/k'", read_only_root));
}

#[test]
fn a_sub_path_is_never_updated() {
    let watching = staging("--watch, '--copy=/in:/out/k'", "restartPolicy: Always");
    assert_clean(&watching);
    assert_warning(
        &changed(&watching, "/in}", "/in, subPath: k}"),
        "podprep-mount s",
    );
}

#[test]
fn only_for_may_skip_the_files() {
    let wrapping = |program| {
        let command =
            format!("[/podprep, run, --only-for=server, '--copy=/in/a:/in/b', {program}]");
        let mounts = "volumeMounts: [{name: in, mountPath: /in, readOnly: true}]";
        pod(&format!(
            "containers: [{{name: s, command: {command}, {mounts}}}]"
        ))
    };
    assert_eq!(lint(wrapping("/bin/server")), MOUNT);
    assert_clean(&wrapping("sh"));
}

#[test]
fn own_and_seed_are_checked_against_the_mounts() {
    assert_clean(&staging("--own=/out, '--seed=/in:/out'", ""));
    assert_eq!(lint(staging("--own=/etc", "")), USAGE);
    for path in ["/in", "/data"] {
        assert_warning(&staging(&format!("--own={path}"), ""), "podprep-mount s");
    }

    let seeding = staging("'--seed=/usr/share/app:/out'", "");
    assert_eq!(
        lint(&seeding),
        MOUNT,
        "podprep's image has nothing to seed from"
    );
    let in_app = changed(
        &seeding,
        "image: 'podprep:1'",
        "image: app, command: [/podprep]",
    );
    assert_clean(&in_app);
    let covered = changed(&in_app, "/usr/share/app:/out", "/out/defaults:/out/live");
    assert_warning(&covered, "podprep-mount s");
}

#[test]
fn own_for_another_uid_needs_chown() {
    let owning = |context| {
        staging(
            "--own=/out, --owner=999",
            &format!("securityContext: {{{context}}}"),
        )
    };
    assert_warning(&owning("runAsUser: 1000"), "podprep-usage s");
    assert_warning(
        &owning("runAsUser: 0, capabilities: {drop: [ALL]}"),
        "podprep-usage s",
    );
    assert_clean(&owning(
        "runAsUser: 0, capabilities: {drop: [ALL], add: [CHOWN]}",
    ));
    assert_clean(&owning("runAsUser: 999"));
}

#[test]
fn links_dangle_in_a_part_of_a_followed_copy() {
    let mounting = |options: &str, part: &str| {
        pod(&format!(
            "securityContext: {{runAsUser: 1}},
             initContainers: [{{name: s, image: 'podprep:1', restartPolicy: Always,
               startupProbe: {{}}, args: [prepare, --watch, '--copy=/in:/out/k{options}'],
               volumeMounts: [{{name: in, mountPath: /in}}, {{name: out, mountPath: /out}}]}}],
             containers: [{{name: app, volumeMounts: [{{name: out, mountPath: /k, subPath: {part}}}]}}]"
        ))
    };
    assert_warning(&mounting("", "k/sub"), "podprep-mount app");
    assert_clean(&mounting("", "k"));
    assert_clean(&mounting(":atomic=false", "k/sub"));
}
