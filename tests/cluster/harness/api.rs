//! Plain requests to the API server, for what the tests do thousands of times. A kubectl takes a
//! tenth of a second to start, so one `kubectl proxy` serves them all.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use super::in_cluster;

/// It ends when its standard input does, and so with the tests, however they end.
const PROXY_SCRIPT: &str = r#"kubectl proxy --unix-socket "$0/socket" & cat; kill $!; rm -r "$0""#;

static PROXY: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap().keep();
    let mut proxy = in_cluster("sh");
    proxy.args(["-c", PROXY_SCRIPT]).arg(&directory);
    let mut proxy = proxy
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut greeting = String::new();
    let mut output = BufReader::new(proxy.stdout.as_mut().unwrap());
    output.read_line(&mut greeting).unwrap();
    assert!(
        greeting.starts_with("Starting to serve"),
        "kubectl proxy did not start"
    );
    (directory.join("socket"), proxy)
});

/// The body of the response, as an error unless its status is a success.
pub fn request(method: &str, path: &str, body: &Value) -> Result<String, String> {
    let format = if method == "PATCH" {
        "merge-patch+json"
    } else {
        "json"
    };
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    // HTTP/1.0 has no chunks.
    let request = format!(
        "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/{format}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut socket = UnixStream::connect(&PROXY.0).unwrap();
    socket.write_all(request.as_bytes()).unwrap();
    let mut response = Vec::new();
    socket.read_to_end(&mut response).unwrap();

    let response = String::from_utf8_lossy(&response);
    match response.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.0 2") => Ok(body.to_owned()),
        _ => Err(format!("{method} {path}: {response}")),
    }
}

/// `object` is named as in `job/backup`, or is a plural such as `pods`.
pub fn path_of(namespace: &str, object: &str) -> String {
    let (kind, rest) = object.split_at(object.find(['/', '?']).unwrap_or(object.len()));
    let plural = format!("{}s", kind.trim_end_matches('s'));
    let group = match plural.as_str() {
        "cronjobs" | "jobs" => "apis/batch",
        "daemonsets" | "deployments" | "statefulsets" => "apis/apps",
        "endpointslices" => "apis/discovery.k8s.io",
        _ => "api",
    };
    format!("/{group}/v1/namespaces/{namespace}/{plural}{rest}")
}
