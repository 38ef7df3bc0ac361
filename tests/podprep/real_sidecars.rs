//! podprep beside the real Envoy and the real Vault Agent, each unprivileged in a network of the
//! test's own.

#[path = "../sidecars/mod.rs"]
mod sidecars;

use crate::support::*;
use sidecars::{NO_LISTENERS, OUTBOUND_PORT, Shape, VAULT_SERVER, VAULT_TOKEN};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Starts a program as nobody. It is opened first, since nobody may not enter the cache.
fn start(sandbox: &Sandbox, name: &str, arguments: &[impl AsRef<str>]) -> Running {
    let program = sidecars::directory_of(name).join(name);
    let mut run = sandbox
        .program("/proc/self/fd/3")
        .env("HOME", "/nonexistent");
    for argument in arguments {
        run = run.raw_arg(argument.as_ref().as_ref());
    }
    let open = format!("exec 3<'{}'", program.display());
    run.after(&open).by_user(65534, &[65534]).spawn()
}

/// An Envoy that is held unready, and the service behind it.
struct Mesh {
    envoy: Running,
    service: Server,
    is_released: Arc<AtomicBool>,
    _control_plane: Server,
}

impl Mesh {
    fn start(sandbox: &Sandbox, shape: Shape) -> Mesh {
        own_network();
        let (control_plane, service) = (Server::closed(), Server::answering(200));
        let is_released = Arc::new(AtomicBool::new(false));
        let may_answer = Arc::clone(&is_released);
        control_plane.serve(move |mut stream| {
            let status = if may_answer.load(SeqCst) { 200 } else { 503 };
            let length = NO_LISTENERS.len();
            let head = format!("Connection: close\r\nContent-Length: {length}\r\n");
            let _ = write!(
                stream,
                "HTTP/1.1 {status} Whatever\r\n{head}\r\n{NO_LISTENERS}"
            );
            // Closed with the request's body unread, the connection would be reset.
            let _ = stream.read_to_end(&mut Vec::new());
        });
        let [control_at, service_at] =
            [&control_plane, &service].map(|it| ("127.0.0.1", it.port()));
        let arguments = sidecars::envoy_arguments(shape, control_at, service_at);
        let envoy = start(sandbox, "envoy", &arguments);
        eventually("Envoy asks for its listeners", || {
            control_plane.count("POST") > 0
        });
        Mesh {
            envoy,
            service,
            is_released,
            _control_plane: control_plane,
        }
    }
}

#[test]
#[ignore = "needs root and Envoy: tests/all"]
fn a_job_waits_for_envoy_goes_through_it_and_stops_it() {
    let request = format!("busybox wget -q -O- http://127.0.0.1:{OUTBOUND_PORT}/first");
    for (shape, mesh, waiting) in [
        (Shape::Plain, "envoy", "waiting for envoy"),
        (
            Shape::Plain,
            "auto",
            "found envoy by the listening port 9901",
        ),
        (Shape::Istio, "istio", "waiting for istio"),
        (
            Shape::Istio,
            "auto",
            "found istio by the listening port 15000",
        ),
    ] {
        let sandbox = Sandbox::new();
        let proxy = Mesh::start(&sandbox, shape);
        let unwrapped = sandbox.program(&request).output();
        unwrapped.exits(1).says("Connection refused");
        let run = |words: &str| {
            let run = sandbox.podprep(words).words("--mesh");
            run.arg(mesh)
        };
        run("check").output().exits(1).says("is not ready");

        let running = run("run --shutdown always").words(&request).spawn();
        running.until_it_says(waiting).until_it_says("waiting for");
        proxy.is_released.store(true, SeqCst);
        running
            .finish()
            .exits(0)
            .prints("body-text")
            .without_warning();
        let requests = proxy.service.requests();
        assert!(
            requests.len() == 1 && requests[0].contains("x-envoy-"),
            "{requests:?}"
        );
        proxy.envoy.finish().exits(0);
    }
}

#[test]
#[ignore = "needs root and Envoy: tests/all"]
fn envoys_state_can_be_read_in_its_chunked_body() {
    let sandbox = Sandbox::new();
    let _proxy = Mesh::start(&sandbox, Shape::Plain);
    let check = |state: &str| {
        let url = format!("http://localhost:9901/ready#status=200,503&body={state}");
        sandbox.podprep("check --wait").arg(&url).output()
    };
    check("INITIALIZING").exits(0);
    check("LIVE")
        .exits(1)
        .says("HTTP 503, but not the expected body");
}

/// Writes one secret to the server, as soon as that will have it.
fn put_secret(name: &str, value: &str) {
    let body = format!(r#"{{"data": {{"value": "{value}"}}}}"#);
    let request = format!(
        "POST /v1/secret/data/{name} HTTP/1.0\r\nX-Vault-Token: {VAULT_TOKEN}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    eventually("Vault takes the secret", || {
        let Ok(mut stream) = TcpStream::connect("127.0.0.1:8300") else {
            return false;
        };
        let mut response = String::new();
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_string(&mut response);
        response.starts_with("HTTP/1.0 200")
    });
}

#[test]
#[ignore = "needs root and Vault: tests/all"]
fn vault_agents_files_are_awaited_staged_and_rotated_and_the_agent_is_stopped() {
    const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
    own_network();
    let sandbox = Sandbox::new();
    let _server = start(&sandbox, "vault", &VAULT_SERVER);
    let templates = NAMES.map(|name| {
        put_secret(name, &format!("{name}1"));
        let text = r#"{{ with secret "secret/data/NAME" }}{{ .Data.data.value }}{{ end }}"#;
        (
            sandbox.expand(&format!("@/agent/{name}")),
            text.replace("NAME", name),
        )
    });
    let config = sidecars::vault_agent_config("127.0.0.1", &sandbox.expand("@/token"), &templates);
    sandbox
        .mkdir("agent", 0o777)
        .write("token", VAULT_TOKEN)
        .write("agent.json", config);

    let mut run = sandbox.podprep("run --watch --reload-signal HUP");
    for name in NAMES {
        run = run.words(&format!(
            "--wait file://@/agent/{name} --copy @/agent/{name}:@/db/{name}"
        ));
    }
    let job = run
        .words("--shutdown-url http://localhost:8200/agent/v1/quit")
        .sh("show() { echo $(cat @/db/*); }; trap 'show; exit' HUP; show
             while sleep 0.05; do :; done")
        .under("env --default-signal")
        .spawn();
    job.until_it_says("waiting for");
    let agent = start(
        &sandbox,
        "vault",
        &["agent", &sandbox.expand("-config=@/agent.json")],
    );
    job.until_it_says("f1\n");
    assert_eq!(sandbox.mode("@/db/a"), 0o400);

    put_secret("c", "c2");
    let outcome = job.finish().exits(0).prints("a1b1c1d1e1f1\na1b1c2d1e1f1\n");
    outcome
        .says("told http://localhost:8200")
        .never_says("wait-incomplete");
    agent.finish().exits(0);

    let whole = sandbox.podprep("prepare --wait file://@/agent --copy @/agent:@/whole");
    whole.fails(69, "wait-incomplete");
}
