//! What it costs to find a cause: `run --trace`, and `why` on a whole namespace.

use crate::measure::{interleaved, time};
use crate::row::{Row, Unit};
use crate::support::Sandbox;
use serde_json::{Value, json};
use std::process::Command;
use std::time::Instant;

const NGINX: &str = "pid @/pid; error_log stderr; events {} http { access_log off;
    client_body_temp_path @/a; proxy_temp_path @/b; fastcgi_temp_path @/c; uwsgi_temp_path @/d;
    scgi_temp_path @/e; include /etc/nginx/mime.types; server { listen unix:@/socket; } }";
const JAVA: &str = "class App { public static void main(String[] arguments) {} }";

pub fn trace(sandbox: &Sandbox) -> Vec<Row> {
    sandbox.write("nginx.conf", sandbox.expand(NGINX));
    sandbox.write("App.java", JAVA);
    sandbox.program("/usr/bin/javac @/App.java").succeeds();
    let programs = [
        (
            "`--trace`: nginx reads its configuration and binds",
            "/usr/sbin/nginx -t -c @/nginx.conf",
        ),
        (
            "`--trace`: a JVM starts and ends",
            "/usr/bin/java -cp @/ App",
        ),
    ];
    let rows = programs.map(|(figure, command)| {
        let contenders = [
            sandbox.podprep(&format!("run --trace -- {command}")),
            sandbox.program(command),
        ];
        let [traced, alone] = interleaved(51, contenders, time);
        Row::new(figure, Unit::Milliseconds, traced)
            .against("alone", alone)
            .ratio_at_most(2.0, None)
    });
    rows.into()
}

/// A Deployment, its ReplicaSet, and a pod that fails.
fn failing_workload(number: usize) -> [Value; 3] {
    let name = format!("web{number}");
    let app = json!({"name": "app", "image": "app:1", "securityContext": {"readOnlyRootFilesystem": true}});
    let spec = json!({"containers": [app]});
    let object = |version: &str, kind: &str, owner: Option<&str>| {
        let owners = Vec::from_iter(owner.map(|owner| {
            json!({"kind": owner, "name": name, "uid": format!("{owner}{number}"), "controller": true})
        }));
        json!({
            "apiVersion": version, "kind": kind, "spec": {"template": {"spec": spec}}, "status": {},
            "metadata": {"name": name, "uid": format!("{kind}{number}"), "ownerReferences": owners},
        })
    };
    let mut pod = object("v1", "Pod", Some("ReplicaSet"));
    let ended = json!({"exitCode": 1, "message": "mkdir /var/cache/app/a: Read-only file system"});
    pod["spec"] = spec.clone();
    pod["status"]["containerStatuses"] = json!([{"name": "app", "state": {"terminated": ended}}]);
    [
        object("apps/v1", "Deployment", None),
        object("apps/v1", "ReplicaSet", Some("Deployment")),
        pod,
    ]
}

pub fn why(sandbox: &Sandbox) -> Vec<Row> {
    let plugin = std::env::var_os("BENCH_PLUGIN").unwrap();
    let counts = [1000, 10_000];
    for count in counts {
        let items = Vec::from_iter((0..count).flat_map(failing_workload));
        let dump = json!({"kind": "List", "items": items});
        sandbox.write(&count.to_string(), format!("{dump:#}"));
    }
    let [some, many] = interleaved(5, counts, |count| {
        let mut why = Command::new(&plugin);
        why.args(["why", "-f"])
            .arg(sandbox.path(&count.to_string()));
        let start = Instant::now();
        let printed = String::from_utf8(why.output().unwrap().stdout).unwrap();
        let elapsed = crate::measure::milliseconds_since(start);
        assert_eq!(printed.matches("error[read-only-root]").count(), *count);
        elapsed
    });
    vec![
        Row::new(
            "`why` on a dump of 1,000 failing workloads",
            Unit::Milliseconds,
            some,
        )
        .at_most(2000.0, None),
        Row::new("The same on 10,000", Unit::Milliseconds, many)
            .against("1,000", some)
            .ratio_at_most(crate::scaling::LINEAR, None),
    ]
}
