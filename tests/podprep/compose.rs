//! `--concat`, `--template`, `--export` and `text`.

use crate::support::*;

#[test]
fn concat_ends_each_part_in_a_newline() {
    let sandbox = Sandbox::new();
    Volume::new(
        &sandbox,
        "tls",
        &[
            ("crt", "-----END CERTIFICATE-----"),
            ("key", "KEY\n"),
            ("ca", "\u{feff}\r\nCA\r\n"),
            ("none", ""),
        ],
    );
    sandbox
        .podprep("prepare --concat @/tls/crt,@/tls/key:@/a")
        .words("--concat @/tls/crt,@/tls/none,@/tls/no,@/tls/ca:@/b:text,optional")
        .succeeds();
    assert_eq!(sandbox.read("a"), "-----END CERTIFICATE-----\nKEY\n");
    assert_eq!(sandbox.read("b"), "-----END CERTIFICATE-----\nCA\n");
    assert_eq!(sandbox.mode("a"), 0o400);
    sandbox
        .podprep("prepare --concat @/tls/crt,@/tls/no:@/c")
        .fails(66, "source-missing");
    sandbox
        .podprep("prepare --concat @/tls/crt,/dev/null:@/c")
        .fails(65, "source-special");
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn a_certificate_without_a_final_newline_joins_into_valid_pem() {
    let sandbox = Sandbox::new();
    sandbox
        .program(
            "openssl req -x509 -newkey ed25519 -nodes -subj /CN=joined -keyout @/key -out @/crt",
        )
        .succeeds();
    sandbox.write("crt", sandbox.read("crt").trim_end());
    let load = "openssl x509 -noout -subject -in @/pem && openssl pkey -noout -in @/pem";
    assert_ne!(
        sandbox
            .program("")
            .sh(&format!("cat @/crt @/key > @/pem; {load}"))
            .output()
            .code,
        0
    );
    sandbox
        .podprep("run --concat @/crt,@/key:@/pem")
        .sh(load)
        .succeeds()
        .says("joined");
}

#[test]
fn a_template_is_filled_in_literally_and_in_one_pass() {
    let sandbox = Sandbox::new();
    let password = "a&b/c\\1${env:HOST}$${";
    Volume::new(
        &sandbox,
        "db",
        &[("password", &format!("{password}\r\n\n"))],
    );
    sandbox.write(
        "config.tpl",
        sandbox.expand(
            "${env:HOST}:${file:@/db/password}|${file:db/password}\r\n\
             $${env:HOST} ${HOST} $$ ${env:EMPTY}$",
        ),
    );
    sandbox
        .podprep("prepare --template @/config.tpl:@/out/")
        .env("HOST", "${file:/x}")
        .env("EMPTY", "")
        .succeeds();
    assert_eq!(
        sandbox.read("out/config.tpl"),
        format!("${{file:/x}}:{password}|{password}\r\n${{env:HOST}} ${{HOST}} $$ $")
    );
}

#[test]
fn a_fault_in_a_template_names_the_line_and_publishes_nothing() {
    let sandbox = Sandbox::new();
    for (line, code, problem) in [
        ("${env:UNSET}", 65, "template-invalid"),
        ("${file:gone}", 66, "source-missing"),
        ("${file:hunter2\n}", 65, "template-invalid"),
    ] {
        sandbox
            .write("key", "hunter2")
            .write("tpl", format!("hunter2\n${{file:key}}\nhunter2 {line}\n"));
        let outcome = sandbox
            .podprep("prepare -v --copy @/key:@/out/ --template @/tpl:@/out/")
            .fails(code, problem);
        outcome.says("line 3 of").never_says("hunter2");
        assert!(sandbox.tree("out").is_empty());
    }
}

#[test]
fn utf_16_is_refused_where_it_would_be_misread() {
    let sandbox = Sandbox::new();
    sandbox.write("wide", b"\xff\xfe$\0{\0");
    for options in ["--template @/wide:@/out", "--copy @/wide:@/out:text"] {
        sandbox
            .podprep("prepare")
            .words(options)
            .fails(65, "not-text")
            .says("UTF-8");
    }
}

#[test]
fn export_drops_final_newlines_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("password", format!(" a=\nb {}", "\r\n".repeat(40_000)));
    let run = sandbox.podprep("run --export PASSWORD=@/password printenv PASSWORD");
    run.env("PASSWORD", "old").succeeds().prints(" a=\nb \n");
}

#[test]
fn export_refuses_what_exec_cannot_carry() {
    let sandbox = Sandbox::new();
    let run = sandbox.podprep("run --copy @/value:@/out --export V=@/value true");
    sandbox.write("value", "a\0b");
    run.fails(65, "export-invalid").says("NUL");
    sandbox.write("value", "x".repeat(131_070));
    run.fails(65, "export-invalid").says("131,072");
    assert!(!sandbox.exists("out"));
    sandbox.write("value", "x".repeat(131_069));
    run.succeeds();
}
