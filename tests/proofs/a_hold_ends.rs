//! A pair is held for five minutes at most. The module's name starts it first, so that the other
//! proofs run while it waits.

use crate::support::{Sandbox, Volume};
use std::time::{Duration, Instant};

#[test]
#[ignore = "needs openssl, and takes five minutes: tests/all"]
fn a_key_that_podprep_cannot_read_is_published_all_the_same() {
    let sandbox = Sandbox::new();
    let request = "openssl req -newkey rsa:2048 -nodes -keyout @/key -subj /CN=a -x509 -out @/crt";
    sandbox.program(request).succeeds();
    let (key, certificate) = (sandbox.read("key"), sandbox.read("crt"));
    let mut volume = Volume::new(
        &sandbox,
        "in",
        &[("tls.key", &key), ("tls.crt", &certificate)],
    );
    let running = sandbox.podprep("run --copy @/in:@/out sleep 1000").spawn();
    running.until_it_says("exec");

    // Go accepts a blank line inside a block, and OpenSSL does not.
    let mut lines: Vec<&str> = key.lines().collect();
    lines.insert(3, "");
    let odd = lines.join("\n") + "\n";
    let keys = [("tls.key", &*odd), ("tls.crt", &certificate)];
    volume.rotate(&keys);
    let start = Instant::now();
    running.until_it_says("keeping the last matching pair");
    assert_eq!(sandbox.read("out/tls.key"), key);
    // Further rotations do not renew the hold, or this would never end.
    while !sandbox.holds("out/tls.key", &odd) {
        assert!(start.elapsed() < Duration::from_secs(360));
        std::thread::sleep(Duration::from_secs(5));
        volume.rotate(&keys);
    }
}
