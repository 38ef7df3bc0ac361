//! Input that cannot be used exits 2, and says where.

use crate::support::*;

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, message: &str) {
    plugin(&["lint"], &input).assert_refused(message);
    // `inject` may name the object between the line and the reason.
    for part in message.split(": ") {
        plugin(&INJECT, &input).assert_refused(part);
    }
}

#[test]
fn syntax_errors_have_the_line_in_the_file() {
    assert_refused(
        format!("{UNREADABLE}---\nkind: A\na: b: c\n"),
        "<stdin>:23: not valid YAML",
    );
    assert_refused("kind: A\na:\n\tb: c\n", "indent with spaces");
    assert_refused("```yaml\nkind: A\n```\n", "remove the Markdown fence");
    assert_refused("kind:\u{a0}A\na: b\n", "no-break space");
    assert_refused(
        "{\"kind\": \"A\",\n// note\n\"a\": 1, \"b\": 2}",
        "<stdin>:2: not valid JSON",
    );
    assert_refused("kind: A\na: 'open\n", "that begins on line 2");
    assert_refused("kind: A\na: \x01\n", "<stdin>:2: not valid YAML");
    assert_refused("kind: A\na: *gone\n", "<stdin>:2: *gone has no");
    assert_refused("kind: A\na: &self [*self]\n", "<stdin>:2: *self has no");
    assert_refused(
        "kind: A\na: [!tag, b]\n",
        "<stdin>:2: a tag without a value",
    );
    assert_refused(
        "kind: A\nname: {{ .Values.name }}\n",
        "<stdin>:2: a key must be a string; if this is a template",
    );
    assert_refused(
        "{\"kind\": \"A\"}\n{\n\"kind\": \"B\"\n\"a\": 1}",
        "<stdin>:4: not valid JSON: expected ',' or '}'",
    );
    assert_refused(
        b"kind: A\n# Gr\xfc\xdfe\n",
        "<stdin>:2: neither UTF-8 nor UTF-16",
    );
    assert_refused(b"\xff\xfea\0\n\0b", "<stdin>:2: neither UTF-8 nor UTF-16");
}

#[test]
fn what_is_no_object_is_refused() {
    for input in [
        "Error: the chart was not found\n",
        "plain words\n",
        "- kind: Pod\n",
    ] {
        assert_refused(input, "<stdin>:1: not a Kubernetes object");
    }
}

#[test]
fn fields_of_the_wrong_type_are_not_guessed_at() {
    assert_refused(
        changed(UNREADABLE, "0400", "\"0400\""),
        "<stdin>:20: defaultMode must be a number",
    );
    assert_refused(
        changed(UNREADABLE, "1000", "-1"),
        "<stdin>:9: securityContext.runAsUser must be a number",
    );
    assert_refused(
        changed(UNREADABLE, "runAsUser: 1000", "runAsNonRoot: 'no'"),
        "<stdin>:9: securityContext.runAsNonRoot",
    );
    assert_refused(
        pod("containers: app"),
        "<stdin>:5: containers must be a list",
    );
    assert_refused(pod("containers: [app]"), "<stdin>:5: expected a mapping");
    assert_refused(
        "{\"kind\": \"Pod\",\n\"spec\": {\n\"containers\": 1}}",
        "<stdin>:3: containers must be a list",
    );
}

#[test]
fn depth_is_limited() {
    let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
    assert_clean(&format!("kind: A\na: {}", nested(99)));
    assert_refused(
        format!("kind: A\na: {}", nested(100)),
        "<stdin>:2: nested deeper than the limit of 100",
    );
    assert_refused(
        format!("{{\"a\": {}}}", nested(1_000_000)),
        "<stdin>:1: nested deeper",
    );
    assert_refused(
        format!("kind: A\na: &a {}\nb: [*a]", nested(99)),
        "<stdin>:3: nested deeper",
    );
}

#[test]
fn alias_expansion_is_limited() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    let bomb = format!(
        "kind: A\na0: &a0 lol\n{}",
        (1..30).map(level).collect::<String>()
    );
    assert_refused(bomb, "<stdin>:9: aliases expand past the limit of 64 MiB");
}

#[test]
fn size_is_limited() {
    plugin(&["lint", "-f", "/dev/zero"], "")
        .assert_refused("/dev/zero:1: the input passes the limit of 256 MiB");
}

#[test]
fn paths_that_give_nothing_are_errors() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().to_str().unwrap();
    plugin(&["lint", "-f", path], "").assert_refused("holds no .yaml");
    plugin(&["lint", "-f", &format!("{path}/gone.yaml")], "")
        .assert_refused("gone.yaml: No such file");
}

#[test]
fn damaged_manifests_never_crash_it() {
    let pieces = [
        "- ", ": ", "\n", "\r", "\t", "[", "{", "}", ",", "!", "&a ", "*a", "|", "'", "\"", "\\",
        "---", "<<", "é", "~",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let mut input = UNREADABLE.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..input.len());
            input.splice(
                at..input.len().min(at + random.usize(..8)),
                random.choice(pieces).unwrap().bytes(),
            );
        }
        for command in [&["lint"], &INJECT[..]] {
            let outcome = plugin(command, &input);
            assert!(
                matches!(outcome.code, Some(0..=2)),
                "{outcome:?} on {:?}",
                String::from_utf8_lossy(&input)
            );
        }
    }
}

#[test]
fn empty_input_is_refused_since_the_command_before_has_failed() {
    for input in ["", "\n", "---\n# Source: chart/templates/none.yaml\n"] {
        assert_refused(input, "the input is empty");
    }
}

#[test]
fn two_manifests_without_a_separator_are_refused_but_another_repeated_key_is_not() {
    assert_refused(
        UNREADABLE.repeat(2),
        "<stdin>:22: this document has a kind already",
    );
    let repeated = changed(UNREADABLE, "kind:", "apiVersion: apps/v1\nkind:");
    assert_eq!(lint(repeated), [UNREADABLE_FINDING]);
}

#[test]
fn a_fifo_in_a_directory_is_passed_over() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("b.yaml"), UNREADABLE).unwrap();
    let mut mkfifo = std::process::Command::new("mkfifo");
    run(mkfifo.arg(directory.path().join("a.yaml")), "").success();
    let found = lint_with(&["-f", directory.path().to_str().unwrap()], "");
    assert_eq!(found, [UNREADABLE_FINDING]);
}
