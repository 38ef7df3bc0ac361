//! `${env:NAME}` in an option: splitting loses nothing, and a variable's value is only ever data.

use super::{Property, assert_one_line};
use crate::plan::{Escape, Own, Rule, Scope, Seed, Word, segments};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub const PLACEHOLDER: Property = Property {
    check,
    words: b"${env:|${env:V}|${env:V:-|$${env:|$|{|}|V|:-|:|,|/a|/..|\"|\\|\n|\xe2\x80\xa8|json|\
             mode=0777|owner=|exclude=|quick|keep|optional",
};

fn check(text: &[u8]) -> bool {
    let scope = Scope {
        cwd: Some("/work".into()),
        environment: vec![("V".into(), OsStr::from_bytes(text).to_owned())],
    };
    as_written(Word::new(text, &scope));
    if !text.is_empty() {
        as_value(text, &scope);
    }
    text.windows(2).any(|pair| pair == b"${")
}

fn as_written(word: Word<'_>) {
    let text = word.written();
    let stretches: Vec<&[u8]> = segments(text).iter().map(|part| part.written).collect();
    assert_eq!(stretches.concat(), text);
    let fields: Vec<&[u8]> = word.split(b':').into_iter().map(Word::written).collect();
    assert_eq!(fields.join(&b':'), text);
    let refusals = [
        word.value().err(),
        Own::parse(word).err(),
        Seed::parse(word).err(),
    ];
    for refusal in refusals.into_iter().flatten() {
        assert_one_line(&refusal.advice);
    }
}

fn as_value(value: &[u8], scope: &Scope) {
    let Ok(rule) = Rule::parse_copy(Word::new(b"/in:/out/${env:V}", scope)) else {
        panic!("the value was read as syntax");
    };
    let destination = rule.destination.path.as_os_str().as_bytes();
    assert_eq!(destination, [b"/out/", value].concat());
    assert!(rule.options.mode.is_none() && !rule.options.optional);

    match Escape::Json.apply(value) {
        Ok(escaped) => {
            let quoted = [b"\"", escaped.as_slice(), b"\""].concat();
            assert_eq!(
                serde_json::from_slice::<String>(&quoted)
                    .unwrap()
                    .as_bytes(),
                value
            );
        }
        Err(_) => assert!(str::from_utf8(value).is_err()),
    }
}
