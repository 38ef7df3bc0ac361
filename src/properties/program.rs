//! `exec:` and `#body=`: any word can be quoted, and no variable or argument leaks out of its word.

use super::{Property, replace, split};
use crate::plan::{Address, Scope, Target, Word};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

pub const PROGRAM: Property = Property {
    check,
    words: b"\0|\0| |'|\"|\\|a|$|${env:X}|$${env:|}|%|%20|&|#|status=|body=|200|-|,|\t|\xff",
};

fn check(input: &[u8]) -> bool {
    let scope = Scope {
        cwd: None,
        environment: vec![("X".into(), OsString::from_vec(input.to_vec()))],
    };
    let parse = |parts: &[&[u8]]| Target::parse(Word::new(&parts.concat(), &scope)).ok();
    let words_of = |target: Target| {
        assert_eq!(target.label, "exec:client");
        match target.address {
            Address::Exec(words) => words.into_iter().skip(1).map(OsString::into_vec).collect(),
            _ => Vec::new(),
        }
    };

    let is_accepted = parse(&[b"exec:client ", input]).map(words_of).is_some();
    assert_eq!(
        words_of(parse(&[b"exec:client ${env:X}"]).unwrap()),
        [input]
    );
    let mut line = b"exec:client".to_vec();
    for word in split(input, 0) {
        let quoted = replace(&replace(word, b"'", b"'\"'\"'"), b"$", b"$''");
        line.extend([b" '", quoted.as_slice(), b"'"].concat());
    }
    assert_eq!(words_of(parse(&[&line]).unwrap()), split(input, 0));

    if let Some(target) = parse(&[b"http://db/#", input]) {
        assert_eq!(target.label, "http://db/");
    }
    let encoded: String = input.iter().map(|byte| format!("%{byte:02x}")).collect();
    for text in [encoded.as_bytes(), b"${env:X}"] {
        let body = parse(&[b"http://db/#body=", text]).and_then(|target| target.expected.body);
        assert_eq!(body.unwrap_or_default(), input);
    }
    is_accepted
}
