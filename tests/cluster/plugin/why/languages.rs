//! Programs in six languages, each failing in five usual ways. The cause must be `why`'s, or its
//! first suspect, nine times in ten. Run it with --nocapture for the table.

use serde_json::{Value, json};

use super::{UID, findings, why};
use crate::harness::{Claim, Namespace};
use crate::plugin::pod;

const LANGUAGES: [(&str, &str); 6] = [
    ("python", "python3 /faults/app.py"),
    ("ruby", "ruby3.1 /faults/app.rb"),
    ("php", "php8.2 -n -d log_errors=0 /faults/app.php"),
    ("perl", "perl /faults/app.pl"),
    ("node", "node /faults/app.js"),
    ("java", "java -XX:TieredStopAtLevel=1 /faults/App.java"),
];
const FAULTS: [(&str, &str); 5] = [
    ("read-only", "read-only-root"),
    ("foreign-uid", "image-path-unwritable"),
    ("no-passwd", "passwd-entry-missing"),
    ("closed-volume", "volume-unwritable"),
    ("open-key", "secret-too-open"),
];
const JMX: &str = "java -Dcom.sun.management.jmxremote.port=9010 -Dcom.sun.management.jmxremote.ssl=false \
    -Dcom.sun.management.jmxremote.password.file=/keys/.netrc -version";

/// Each has a foreign uid and a Secret, so that each has several suspects.
fn container(language: &str, program: &str, fault: &str) -> Value {
    let mut mounts = vec![json!({"name": "keys", "mountPath": "/keys"})];
    if fault == "closed-volume" {
        mounts.push(json!({"name": "data", "mountPath": "/data"}));
    }
    let command = match (language, fault) {
        ("java", "open-key") => JMX.to_owned(),
        _ => format!("{program} {fault}"),
    };
    // Perl looks for .netrc only once it has found its own account.
    let uid = if (language, fault) == ("perl", "open-key") {
        65532
    } else {
        UID
    };
    json!({
        "name": fault, "image": "programs:local", "volumeMounts": mounts,
        "command": Vec::from_iter(command.split_whitespace()),
        "securityContext": {"runAsUser": uid, "readOnlyRootFilesystem": fault == "read-only"},
    })
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_cause_is_found_or_is_the_first_suspect() {
    let namespace = Namespace::new("why-languages");
    let _claim = Claim::new(&namespace, "data", "true");
    namespace.set_secret(
        "keys",
        &[(".netrc", "machine db login app password secret\n")],
    );
    let volumes = json!([
        {"name": "keys", "secret": {"secretName": "keys"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
    ]);
    for (language, program) in LANGUAGES {
        let containers = FAULTS.map(|(fault, _)| container(language, program, fault));
        let spec = json!({"restartPolicy": "Never", "containers": containers, "volumes": volumes});
        namespace.apply(pod(language, spec));
    }
    for (language, _) in LANGUAGES {
        for (fault, _) in FAULTS {
            assert_ne!(
                namespace.pod(language).wait_terminated(fault).code,
                0,
                "{language} {fault}"
            );
        }
    }

    // With no name, it covers the namespace.
    let found = findings(&why(&namespace, &[]));
    let mut hits = 0;
    for (language, _) in LANGUAGES {
        for (fault, rule) in FAULTS {
            let is_its = |it: &&Value| {
                it["object"].as_str().unwrap().ends_with(language) && it["container"] == fault
            };
            let finding = found.iter().find(is_its).unwrap();
            let verdict = match (&finding["rule"], &finding["suspects"][0]["rule"]) {
                (cause, _) if cause == rule => "cause".to_owned(),
                (_, suspect) if suspect == rule => "first suspect".to_owned(),
                (cause, suspect) => format!("MISSED: {cause} {suspect} {}", finding["evidence"]),
            };
            hits += usize::from(!verdict.starts_with("MISSED"));
            println!("{language:7} {fault:14} {verdict}");
        }
    }
    assert!(hits >= 27, "{hits} of 30");
}
