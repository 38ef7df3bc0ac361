//! What the local black-box tests share: a sandbox, a way to run podprep, a kubelet volume and a
//! server.
// Each test target uses a part of it.
#![allow(dead_code, unused_imports)]

mod run;
mod sandbox;
mod server;
mod terminal;
mod volume;

pub use run::{Outcome, Run, Running, binary};
pub use sandbox::Sandbox;
pub use server::{Server, own_network};
pub use terminal::open_terminal;
pub use volume::Volume;

use std::time::{Duration, Instant};

/// Guards against a hang, and measures nothing.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

pub fn uid() -> u32 {
    nix::unistd::geteuid().as_raw()
}

pub fn gid() -> u32 {
    nix::unistd::getegid().as_raw()
}

/// The value of one `Name:` line in the text of `/proc/PID/status`, with tabs as spaces.
#[track_caller]
pub fn status_field(status: &str, name: &str) -> String {
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value
        .unwrap_or_else(|| panic!("no {name} in {status}"))
        .trim()
        .replace('\t', " ")
}
