//! Clocks, medians, and a background process to inspect.

use crate::support::{Run, Sandbox, Volume, status_field};
use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::time::Instant;

pub const KEYS: [&str; 8] = [
    "key0", "key1", "key2", "key3", "key4", "key5", "key6", "key7",
];

pub fn key_content(generation: usize) -> String {
    format!("{generation:07}\n").repeat(3072 / 8)
}

/// Eight keys of 3 KiB, in `@/src`.
pub fn eight_keys(sandbox: &Sandbox) -> Volume<'_> {
    let content = key_content(0);
    Volume::new(sandbox, "src", &KEYS.map(|key| (key, content.as_str())))
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Milliseconds from the spawn to the exit, which must be a success.
pub fn time(run: &Run<'_>) -> f64 {
    let mut command = run.command();
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status().unwrap();
    let elapsed = milliseconds_since(start);
    assert!(status.success(), "{command:?}: {status}");
    elapsed
}

/// The median of each contender. They take turns, in a new order each round, so that noise
/// hits all alike.
pub fn interleaved<T, const N: usize>(
    rounds: usize,
    contenders: [T; N],
    sample: impl Fn(&T) -> f64,
) -> [f64; N] {
    let mut random = fastrand::Rng::with_seed(1);
    let mut samples = [const { Vec::new() }; N];
    let mut order: Vec<usize> = (0..N).collect();
    for _ in 0..rounds {
        random.shuffle(&mut order);
        for &index in &order {
            samples[index].push(sample(&contenders[index]));
        }
    }
    samples.map(median)
}

/// A process whose CMD is `cat`. That shows it is running by echoing a line, and ends when this
/// is dropped.
pub struct Background(Child);

impl Background {
    pub fn spawn(run: &Run<'_>) -> Background {
        let mut command = run.command();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        Background(child)
    }

    pub fn wait_until_running(mut self) -> Background {
        self.0
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0])
            .expect("CMD did not start");
        self
    }

    pub fn processor_milliseconds(&self) -> f64 {
        let text = std::fs::read_to_string(format!("/proc/{}/schedstat", self.0.id())).unwrap();
        text.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6
    }

    /// A number from a file of `/proc/PID`.
    pub fn proc_field(&self, file: &str, name: &str) -> f64 {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).unwrap();
        status_field(&text, name)
            .trim_end_matches(" kB")
            .parse()
            .unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // `wait` first closes the child's stdin, which ends `cat`.
        let _ = self.0.wait();
    }
}
