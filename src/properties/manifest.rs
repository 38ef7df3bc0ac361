//! The plugin's YAML and JSON: whatever is read means the same once it is written out again.

use super::Property;
use crate::plugin::input::{self, Document};

pub const MANIFEST: Property = Property {
    check,
    words: b"a: |b: |\n|\n|\n  |- |---\n|{|}|[|]|, |\"|'|\"a\": |&x |*x |<<: |!!str |!!binary |! |? |\
             >-\n |\x7c\n |# |0400|no|~|1e3|\\n|\\u0041|\r\n|\t|\xef\xbb\xbf|\xc2\x85|%YAML 1.1\n|...",
};

fn meanings(documents: &[Document]) -> Vec<serde_json::Value> {
    let roots = documents.iter().filter_map(|it| it.root.as_ref());
    roots.map(|root| root.to_json()).collect()
}

fn check(bytes: &[u8]) -> bool {
    let Ok(documents) = input::from_bytes("input", bytes.to_vec()) else {
        return false;
    };
    // Only an object is ever edited.
    let is_object = |it: &Document| it.root.as_ref().is_some_and(|it| it.to_json().is_object());
    let is_edited: Vec<bool> = documents.iter().map(is_object).collect();
    let mut written = Vec::new();
    input::write(&documents, &is_edited, &|_| None, &mut written).unwrap();
    let shown = written.escape_ascii().to_string();
    let Ok(again) = input::from_bytes("output", written) else {
        panic!("cannot read {shown}");
    };
    assert_eq!(meanings(&again), meanings(&documents), "{shown}");
    is_edited.contains(&true)
}
