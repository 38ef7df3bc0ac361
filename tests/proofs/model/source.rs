//! A source that changes at random, and what it holds.

use crate::support::{Sandbox, Volume};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Content by name.
pub type Files = BTreeMap<String, String>;

/// The first source's first and last keys, which never leave, and change at every rotation.
pub const ENDS: [&str; 2] = ["0", "z"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Kubelets,
    Plain,
}

pub struct Source<'a> {
    sandbox: &'a Sandbox,
    pub path: &'static str,
    ends: &'static [&'static str],
    /// Many of them exclude each other, so keys often change between file and directory.
    names: &'static [&'static str],
    volume: Option<Volume<'a>>,
    pub keys: Files,
    version: usize,
}

impl<'a> Source<'a> {
    pub fn first(sandbox: &'a Sandbox, kind: Kind) -> Source<'a> {
        let names = &["a", "a/b", "a/b/c", "a/d", "e", "e/f", ".g", "shared/x"];
        Source::new(sandbox, kind, "in", &ENDS, names)
    }

    pub fn second(sandbox: &'a Sandbox) -> Source<'a> {
        let names = &["m", "m/n", "o", "shared/y"];
        Source::new(sandbox, Kind::Kubelets, "more", &["stays"], names)
    }

    fn new(
        sandbox: &'a Sandbox,
        kind: Kind,
        path: &'static str,
        ends: &'static [&'static str],
        names: &'static [&'static str],
    ) -> Source<'a> {
        let mut source = Source {
            sandbox,
            path,
            ends,
            names,
            volume: (kind == Kind::Kubelets).then(|| Volume::new(sandbox, path, &[])),
            keys: Files::new(),
            version: 0,
        };
        source.set(names[0]);
        source.rotate();
        source
    }

    pub fn is_kubelets(&self) -> bool {
        self.volume.is_some()
    }

    /// Sets or removes one key, and says which.
    pub fn change(&mut self, random: &mut Rng) -> String {
        let name = self.names[random.usize(..self.names.len())];
        let leaves = self.keys.contains_key(name) && random.bool();
        if leaves {
            self.remove(name);
        } else {
            self.set(name);
        }
        self.rotate();
        format!("{} {name}", if leaves { "remove" } else { "set" })
    }

    fn set(&mut self, name: &str) {
        let mut displaced: Vec<String> = self.keys.keys().cloned().collect();
        displaced.retain(|other| are_nested(name, other));
        for other in displaced {
            self.remove(&other);
        }
        let content = format!("key {} {:06}\n", self.path, self.version);
        if self.volume.is_none() {
            self.sandbox
                .write(&format!("{}/{name}", self.path), &content);
        }
        self.keys.insert(name.to_owned(), content);
    }

    fn remove(&mut self, name: &str) {
        self.keys.remove(name);
        if self.volume.is_none() {
            let path = self.sandbox.path(&format!("{}/{name}", self.path));
            fs::remove_file(&path).unwrap();
            for directory in path.ancestors().skip(1).take(name.matches('/').count()) {
                let _ = fs::remove_dir(directory);
            }
        }
    }

    fn rotate(&mut self) {
        for name in self.ends {
            self.set(name);
        }
        self.version += 1;
        if let Some(volume) = &mut self.volume {
            let keys = self
                .keys
                .iter()
                .map(|(name, content)| (&**name, &**content));
            volume.rotate(&keys.collect::<Vec<_>>());
        }
    }
}

/// Whether one needs the other's name for a directory.
pub fn are_nested(one: &str, other: &str) -> bool {
    one != other && (Path::new(one).starts_with(other) || Path::new(other).starts_with(one))
}
