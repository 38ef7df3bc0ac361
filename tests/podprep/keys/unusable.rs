//! `key-unusable` is given exactly when nginx refuses the file.

use super::tools::*;
use crate::support::*;

fn with_body(pem: &str, change: impl Fn(&mut Vec<String>)) -> String {
    let lines: Vec<String> = pem.lines().map(String::from).collect();
    let mut body = lines[1..lines.len() - 1].to_vec();
    change(&mut body);
    format!(
        "{}\n{}\n{}\n",
        lines[0],
        body.join("\n"),
        lines.last().unwrap()
    )
}

fn indented(pem: &str) -> String {
    pem.lines().map(|line| format!("  {line}\n")).collect()
}

/// Each with a part of the cause that podprep should name.
fn spoilt(sandbox: &Sandbox, pem: &str) -> Vec<(&'static str, Vec<u8>)> {
    sandbox.write("plain", pem);
    let texts = [
        ("line breaks were lost", pem.replace('\n', " ")),
        ("line breaks were lost", pem.replace('\n', "")),
        ("line breaks were lost", pem.replace('\n', "\r")),
        ("backslash", pem.replace('\n', "\\n")),
        ("indented", indented(pem)),
        ("indented", pem.replace('\n', "\n  ")),
        ("quotes", format!("\"{}\"", pem.trim_end())),
        ("runs on", format!("{}%", pem.trim_end())),
        ("runs on", format!("{}{pem}", pem.trim_end())),
        ("blank line", pem.replace('\n', "\n\n")),
        ("END line is missing", pem[..60].to_owned()),
        ("END line is missing", pem.replace("END ", "END X")),
        (
            "is missing",
            with_body(pem, |body| body[0].replace_range(20..24, "")),
        ),
        (
            "lost or changed",
            with_body(pem, |body| body[0].replace_range(20..21, " ")),
        ),
        (
            "lost or changed",
            with_body(pem, |body| body[0].replace_range(20..21, "*")),
        ),
        ("still base64", openssl(sandbox, "base64 -A -in plain")),
    ];
    let utf16 = format!("\u{feff}{pem}");
    let utf16 = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut all = vec![("UTF-16", utf16)];
    all.extend(texts.map(|(cause, text)| (cause, text.into_bytes())));
    all
}

fn harmless(pem: &str) -> Vec<String> {
    vec![
        pem.to_owned(),
        pem.replace('\n', "\r\n"),
        pem.replace('\n', " \n"),
        pem.trim_end().to_owned(),
        format!("\u{feff}{pem}"),
        format!("\n{pem}\n\n"),
        format!("{pem}\0"),
        format!("Bag Attributes\n    friendlyName: web\n{pem}# the end\n"),
        format!("{pem}{}", indented(pem)),
        with_body(pem, |body| body.insert(0, String::new())),
        with_body(pem, |body| *body = vec![body.concat()]),
        with_body(pem, |body| *body = vec![body.join(" ")]),
        with_body(pem, |body| body[0].insert_str(0, "  ")),
    ]
}

#[test]
#[ignore = "needs root, openssl and nginx: tests/all"]
fn it_agrees_with_nginx_on_every_form_of_every_algorithm() {
    let sandbox = Sandbox::new();
    for algorithm in [RSA, EC, ED25519] {
        let Pair { key, certificate } = self_signed(&sandbox, "web", algorithm);
        let refused = |outcome: Outcome, name: &str, cause: &str| {
            let secret = key.lines().nth(1).unwrap();
            let outcome = outcome.exits(1).warns("key-unusable").says(cause);
            outcome
                .says(&format!("{name} holds"))
                .never_says(&secret[24..]);
        };
        for (cause, key) in spoilt(&sandbox, &key) {
            refused(load_in_nginx(&sandbox, key, &certificate), "tls.key", cause);
        }
        for (cause, certificate) in spoilt(&sandbox, &certificate) {
            refused(load_in_nginx(&sandbox, &key, certificate), "tls.crt", cause);
        }
        for (key, certificate) in harmless(&key).iter().zip(harmless(&certificate)) {
            let outcome = load_in_nginx(&sandbox, key, certificate);
            outcome.exits(0).without_warning();
        }
    }
}

#[test]
#[ignore = "needs root, openssl and nginx: tests/all"]
fn one_broken_certificate_spoils_a_chain_but_a_spare_broken_key_does_no_harm() {
    let sandbox = Sandbox::new();
    let Pair { key, certificate } = self_signed(&sandbox, "web", EC);
    load_in_nginx(&sandbox, &key, certificate.clone() + &certificate[..100])
        .exits(1)
        .warns("key-unusable");
    load_in_nginx(&sandbox, key.clone() + &key[..100], &certificate)
        .exits(0)
        .without_warning();
}

#[test]
#[ignore = "needs ssh-keygen: tests/all"]
fn an_openssh_key_is_judged_as_ssh_judges_it() {
    let sandbox = Sandbox::new();
    let keygen = sandbox.program("ssh-keygen -q -t ed25519 -f @/key -N");
    keygen.arg("").succeeds();
    let key = sandbox.read("key");
    let load = |key: String| {
        let run = "run --copy @/in:@/out ssh-keygen -y -f @/out/id";
        sandbox.write("in/id", key).podprep(run).output()
    };
    for spoilt in [key.replace('\n', " ") + "\n", key[..200].to_owned() + "\n"] {
        load(spoilt).exits(255).warns("key-unusable");
    }
    let with_blank_line = with_body(&key, |body| body.insert(1, String::new()));
    load(with_blank_line).exits(0).without_warning();
}

const ONE_LINE: &str = "-----BEGIN PRIVATE KEY-----\\nMAA=\\n-----END PRIVATE KEY-----\\n";

#[test]
fn a_file_that_only_mentions_a_key_raises_no_alarm() {
    let block = "-----BEGIN PRIVATE KEY-----\n${KEY}\n-----END PRIVATE KEY-----\n";
    prepare(&[
        (
            "account.key",
            &format!("{{\n  \"private_key\": \"{ONE_LINE}\"\n}}\n"),
        ),
        ("values.key", &format!("key: |\n{}", indented(block))),
        ("string.json", &format!("\"{ONE_LINE}\"")),
        ("start.sh", &format!("cat <<END\n{block}END\n")),
        ("key.template", block),
        ("ca.b64", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg=="),
        (
            "signing.key",
            "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nlQ\n",
        ),
        ("empty.key", ""),
    ])
    .without_warning();
    prepare(&[("key", ONE_LINE)]).warns("key-unusable");
}

#[test]
fn run_prepare_and_check_all_warn_and_only_deny_makes_it_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("in/tls.key", ONE_LINE);
    let run = |command: &str| sandbox.podprep(&command.replace('#', "--copy @/in:@/out"));
    run("prepare # --deny key-unusable").fails(65, "key-unusable");
    assert!(sandbox.tree("out").is_empty());
    run("prepare #").succeeds().warns("key-unusable");
    run("run # true").succeeds().warns("key-unusable");
    run("check #").succeeds().says("key-unusable");
    run("check # --deny key-unusable").output().exits(1);
    run("prepare # --allow key-unusable")
        .succeeds()
        .without_warning();
}
