//! Each row of the manual's tables for migrating is run, with its paths and hosts made the test's
//! own.

use crate::support::*;

#[test]
#[ignore = "needs root: tests/all"]
fn every_row_works_as_root() {
    own_network();
    let page = include_str!("../../docs/migrating.md");
    let cells = page.lines().filter_map(|row| row.split_once(" | `--"));
    let rows: Vec<&str> = cells.map(|(_, it)| it.split('`').next().unwrap()).collect();
    assert!(rows.len() > 25);

    let server = Server::answering(200);
    server.reply("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ngreen");
    let address = format!("127.0.0.1:{}", server.port());
    for row in rows {
        let sandbox = Sandbox::new();
        for file in [
            "mnt/s/a.crt",
            "mnt/s/a.key",
            "mnt/a",
            "mnt/in",
            "defaults/a",
            "data/acme.json",
        ] {
            sandbox.write(file, "text\n");
        }
        sandbox.mkdir("run", 0o755);
        let mut options = format!("--{row}");
        for top in ["/mnt", "/run", "/defaults", "/data", "/etc"] {
            options = options.replace(top, &format!("@{top}"));
        }
        for (theirs, ours) in [
            ("db:5432", address.as_str()),
            ("es:9200", &address),
            ("dns://db", "dns://localhost"),
            ("pg_isready -h db", "true -h db"),
            ("=linkerd", &format!("=linkerd:{}", server.port())),
            ("=istio", &format!("=istio:{}", server.port())),
        ] {
            options = options.replace(theirs, ours);
        }
        let script = format!("exec {} run {options} -- echo started", binary().display());
        let run = sandbox.program("").sh(&script).env("TOKEN", "1");
        run.succeeds().prints("started\n");
    }
}
