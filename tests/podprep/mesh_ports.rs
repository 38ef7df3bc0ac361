//! `--mesh auto` where all that it has is a listening port, against stand-ins.

use crate::support::*;

const PORTS: [u16; 8] = [15000, 15021, 4191, 19000, 9901, 9902, 3500, 3501];

fn job(sandbox: &Sandbox) -> Run<'_> {
    sandbox.podprep("run --mesh auto --shutdown always")
}

fn replying(port: u16, status: u16, body: &str) -> Server {
    let server = Server::closed_at(&format!("127.0.0.1:{port}"));
    server.reply(format!("HTTP/1.1 {status} Whatever\r\n\r\n{body}"));
    server
}

#[test]
#[ignore = "needs root: tests/all"]
fn an_unrelated_program_is_neither_waited_for_nor_stopped() {
    for response in [
        "HTTP/1.1 200 OK\r\n\r\nready\n",
        "HTTP/1.1 204 No Content\r\n\r\n",
        "HTTP/1.1 404 Not Found\r\nserver: envoy\r\n\r\nLIVE",
        "HTTP/1.1 503 Busy\r\n\r\nnot LIVE yet",
        "SSH-2.0-OpenSSH\r\n",
        "",
    ] {
        own_network();
        let sandbox = Sandbox::new();
        let servers = PORTS.map(|port| Server::closed_at(&format!("127.0.0.1:{port}")));
        for server in &servers {
            server.reply(response);
        }
        let run = job(&sandbox).env("DAPR_API_TOKEN", "t0ken");
        let outcome = run.words("--timeout 100ms echo started").succeeds();
        outcome
            .prints("started\n")
            .without_warning()
            .never_says("waiting for");
        let requests = servers.map(|server| server.requests().concat()).concat();
        assert!(requests.contains("GET"), "{response}");
        assert!(
            !requests.contains("POST") && !requests.contains("t0ken"),
            "{requests}"
        );
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_silent_program_holds_up_neither_the_start_nor_a_signal() {
    own_network();
    let (sandbox, silent) = (Sandbox::new(), Server::closed_at("127.0.0.1:9901"));
    silent.serve(|_stream| std::thread::sleep(std::time::Duration::from_secs(120)));
    let running = sandbox.podprep("prepare --mesh auto").spawn();
    eventually("it has asked", || silent.count("GET") > 0);
    running.signal("TERM");
    running.finish().exits(143).says("looking for a mesh");
    let outcome = job(&sandbox).words("--timeout 0 true").succeeds();
    outcome.says("leaves port 9901 alone");
    assert_eq!(silent.count("POST"), 0);
}

#[test]
#[ignore = "needs root: tests/all"]
fn a_proxy_that_shows_itself_is_waited_for_and_stopped_once() {
    let linkerd = r#"{"LINKERD2_PROXY_LOG":"warn"}"#;
    let dapr = r#"{"id":"shop","runtimeVersion":"1.18.0"}"#;
    let cases: [(&str, &[u16], &str, &[u16]); 6] = [
        ("istio", &[15000, 15020], "LIVE\n", &[15020]),
        ("linkerd", &[4191], linkerd, &[4191]),
        (
            "consul",
            &[19000, 19001, 20600, 20601],
            "LIVE\n",
            &[20600, 20601],
        ),
        ("kuma", &[9901, 9902], "LIVE\n", &[9901]),
        ("dapr", &[3500, 3501], dapr, &[3500]),
        ("envoy", &[9901], "LIVE\n", &[9901]),
    ];
    for (mesh, ports, body, stop_ports) in cases {
        own_network();
        let sandbox = Sandbox::new();
        let servers: Vec<Server> = ports
            .iter()
            .map(|port| replying(*port, 200, body))
            .collect();
        let outcome = job(&sandbox).arg("true").succeeds().without_warning();
        outcome.says(&format!("waiting for {mesh}"));
        for server in servers {
            let stops = usize::from(stop_ports.contains(&server.port()));
            assert_eq!(server.count("POST"), stops, "{mesh} {}", server.port());
        }
    }
}

#[test]
#[ignore = "needs root: tests/all"]
fn readable_annotations_rule_out_every_injected_mesh_but_not_a_plain_envoy() {
    own_network();
    let sandbox = Sandbox::new();
    let others = PORTS.into_iter().filter(|port| *port != 9901);
    let _servers: Vec<Server> = others
        .map(|port| replying(port, 503, "INITIALIZING\n"))
        .collect();
    job(&sandbox)
        .words("--timeout 500ms true")
        .fails(69, "wait-timeout");

    sandbox.write("annotations", "team=\"shop\"\n");
    let annotated = || job(&sandbox).words("--pod-annotations @/annotations");
    let outcome = annotated().words("-v true").succeeds();
    outcome.says("found no mesh").never_says("localhost");

    let _envoy = replying(9901, 503, "INITIALIZING\n");
    let outcome = annotated()
        .words("--timeout 500ms true")
        .fails(69, "wait-timeout");
    outcome.says("found envoy by the listening port 9901");
}
