//! An app's log, as `why` reads it. Only a plain path may get from there into a cure.

use super::Property;
use crate::plugin::why::log::Log;

pub const LOG: Property = Property {
    check,
    words:
        b"\n|\n|\n  |at |File \"|/data|/a.py|/..|:3|: | |'|$(x)|;|Permission denied|EROFS|FATAL|\
             warning: |error|Caused by|podprep: |error[usage]|warning[call-refused]: |open |\
             \n  cause: uid 7 wanted to write|{\"level\":\"warning\",\"problem\":\"a\"}|\xc4\xb0",
};

fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let lines: Vec<String> = text.lines().map(String::from).collect();
    let log = Log::read(&lines);
    assert!(log.last_words.len() <= 5);
    let complaints = log.said.iter().chain(&log.traced);
    let paths: Vec<&String> = complaints.flat_map(|it| &it.paths).collect();
    for path in &paths {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._/@+-".contains(c);
        assert!(
            path.starts_with('/') && path.chars().all(is_plain),
            "{path}"
        );
        assert!(path.split('/').all(|name| name != ".."), "{path}");
    }
    !paths.is_empty()
}
