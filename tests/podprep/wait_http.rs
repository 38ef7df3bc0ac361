//! `#status=` and `#body=`, variables in a URL, and a deadline that an earlier wait has used up.

use crate::support::*;
use std::io::Write;
use std::time::Duration;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

/// What `check` makes of a server that sends `response`.
fn verdict(response: &str, fragment: &str) -> Outcome {
    let (sandbox, server) = (Sandbox::new(), Server::closed());
    let url = server.reply(response).url(&format!("/health#{fragment}"));
    let outcome = sandbox.podprep("check --wait").arg(&url).output();
    assert_eq!(server.count("GET /health HTTP/1.1"), 1);
    outcome
}

#[test]
fn the_list_replaces_the_usual_statuses() {
    for (status, code) in [
        (200, 0),
        (204, 1),
        (300, 0),
        (399, 0),
        (400, 1),
        (401, 0),
        (2000, 1),
    ] {
        let response = format!("HTTP/1.1 {status} Whatever\r\n\r\n");
        verdict(&response, "status=200,300-399,401").exits(code);
    }
}

#[test]
fn the_text_is_found_in_a_body_however_it_is_framed_and_nowhere_else() {
    let sized = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n";
    for response in [
        format!("{sized}all green"),
        format!("{CHUNKED}6;x=y\r\nall gr\r\n3\r\neen\r\n0\r\n\r\n"),
        "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nall green".into(),
    ] {
        verdict(&response, "body=all green").exits(0);
    }
    for response in [
        format!("{sized}still red all green"),
        format!("{CHUNKED}3;all green\r\nred\r\n0\r\nX: all green\r\n\r\n"),
        "HTTP/1.1 200 all green\r\nX: all green\r\n\r\nred".into(),
    ] {
        let outcome = verdict(&response, "body=all%20green").exits(1);
        outcome
            .says("HTTP 200, but not the expected body")
            .never_says("green");
    }
}

#[test]
fn the_status_and_the_body_must_both_be_right() {
    let response = "HTTP/1.1 503 Busy\r\n\r\n{\"a&b\":\"100%\"}";
    verdict(response, "body=a").exits(1).says("HTTP 503");
    verdict(response, "status=503&body=c").exits(1);
    verdict(response, "body=\"a%26b\":\"100%\"&status=503").exits(0);
}

#[test]
fn only_the_first_64_kib_count() {
    for (padding, code) in [(65_536 - 5, 0), (65_536 - 4, 1)] {
        let body = format!("{}green", "x".repeat(padding));
        verdict(&format!("HTTP/1.1 200 OK\r\n\r\n{body}"), "body=green").exits(code);
        let chunked = format!("{CHUNKED}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        verdict(&chunked, "body=green").exits(code);
    }
}

#[test]
fn a_body_that_never_ends_holds_nothing_up() {
    let sandbox = Sandbox::new();
    let [flooding, stalled] = [Server::closed(), Server::closed()];
    flooding.serve(|mut stream| {
        let _ = stream.write_all(CHUNKED.as_bytes());
        while stream
            .write_all("3\r\nred\r\n".repeat(1000).as_bytes())
            .is_ok()
        {}
    });
    stalled.serve(|mut stream| {
        let _ = write!(stream, "{CHUNKED}ffff\r\nred");
        std::thread::sleep(Duration::from_secs(120));
    });
    for server in [flooding, stalled] {
        let run = || sandbox.podprep("prepare --wait");
        run().arg(&server.url("/#body=red")).succeeds();
        let run = run().arg(&server.url("/#body=green")).words("--timeout 1s");
        run.fails(69, "wait-timeout").says("not the expected body");
    }
}

#[test]
fn another_fragment_is_ignored_and_a_mistaken_one_is_refused() {
    verdict("HTTP/1.1 200 OK\r\n\r\n", "top&statuses=1").exits(0);
    let sandbox = Sandbox::new();
    for fragment in [
        "status=",
        "status=2xx",
        "status=299-200",
        "body=",
        "body=a&b",
    ] {
        let run = sandbox.podprep("prepare --wait");
        run.arg(&format!("http://127.0.0.1:1/#{fragment}"))
            .fails(2, "usage");
    }
}

#[test]
fn a_variable_may_hold_any_part_of_a_url_but_cannot_add_a_condition() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(200));
    let address = format!("127.0.0.1:{}", server.port());
    for url in [
        "${env:URL}",
        "http://${env:ADDRESS}/a#body=${env:TEXT}",
        "tcp://${env:ADDRESS}",
    ] {
        let run = sandbox.podprep("prepare -v --wait").arg(url);
        let run = run
            .env("URL", &server.url("/a#status=404"))
            .env("ADDRESS", &address);
        run.env("TEXT", "body-text").succeeds().never_says(&address);
    }
    assert_eq!(
        server.count(&format!("GET /a HTTP/1.1\nHost: {address}\n")),
        2
    );
}

#[test]
fn a_service_is_asked_once_although_a_file_used_up_the_time() {
    let sandbox = Sandbox::new();
    let (healthy, failing) = (Server::answering(200), Server::answering(503));
    let run = sandbox.podprep("prepare --timeout 50ms --on-timeout continue --wait file://@/no");
    let run = run.arg("--wait").arg(&healthy.url("/"));
    let outcome = run.arg("--wait").arg(&failing.url("/")).succeeds();
    let outcome = outcome.says(&format!("{}: HTTP 503", failing.url("/")));
    outcome.never_says(&format!("{}: ", healthy.url("/")));
    assert_eq!([healthy.count("GET"), failing.count("GET")], [1, 1]);
}

#[test]
fn a_wait_for_a_whole_directory_that_is_then_staged_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("agent/one", "1");
    let run = |options: &str| {
        sandbox
            .podprep("prepare --wait file://@/agent")
            .words(options)
    };
    for copy in ["--copy @/agent:@/all", "--copy @/agent/one:@/one"] {
        run(copy)
            .fails(69, "wait-incomplete")
            .says("name each file");
    }
    run("--allow wait-incomplete --copy @/agent:@/all").succeeds();
    let followed = sandbox.podprep("run --watch --wait file://@/agent --copy @/agent:@/all true");
    followed.succeeds();
    run("").succeeds().without_warning();
    let named = run("--wait file://@/agent/one --copy @/agent:@/all");
    named.succeeds().never_says("wait-incomplete");
    sandbox.write("secret/..1/key", "k");
    sandbox
        .link("secret/..data", "..1")
        .link("secret/key", "..data/key");
    let secret = sandbox.podprep("prepare --wait file://@/secret --copy @/secret:@/copy");
    secret.succeeds().never_says("wait-incomplete");
}
