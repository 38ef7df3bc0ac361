//! Under `--watch`, a pair that matched is not replaced by one that does not.

use super::tools::*;
use crate::support::*;

const HELD: &str = "keeping the last matching pair";

/// As an agent does it.
fn replace(sandbox: &Sandbox, name: &str, content: &str) {
    sandbox.write("next", content);
    std::fs::rename(sandbox.path("next"), sandbox.path(&format!("in/{name}"))).unwrap();
}

/// Two pairs, of which the first is in the source.
fn pairs(sandbox: &Sandbox, algorithm: &str) -> [Pair; 2] {
    let pairs = ["old", "new"].map(|name| self_signed(sandbox, name, algorithm));
    sandbox
        .write("in/tls.key", &pairs[0].key)
        .write("in/tls.crt", &pairs[0].certificate);
    pairs
}

fn is_staged(sandbox: &Sandbox, pair: &Pair) -> bool {
    sandbox.holds("out/tls.key", &pair.key) && sandbox.holds("out/tls.crt", &pair.certificate)
}

fn watch(sandbox: &Sandbox, options: &str) -> Running {
    let run = sandbox.podprep(&format!("run --watch --copy @/in:@/out{options} --"));
    let running = run.sh("echo started; exec sleep 600").spawn();
    running.until_it_says("started\n");
    running
}

#[test]
#[ignore = "needs root, openssl and nginx: tests/all"]
fn nginx_never_reloads_half_a_renewal() {
    let sandbox = Sandbox::new();
    let [old, new] = pairs(&sandbox, EC);
    let nginx = nginx_arguments(&sandbox, "tls.key", "tls.crt");
    let command = format!("run --watch --reload-signal HUP --copy @/in:@/out -- {nginx}");
    let running = sandbox.podprep(&command).spawn();
    let serves = |pair: &Pair| {
        let client = sandbox.program("openssl s_client -unix @/socket");
        client.output().stdout.contains(&pair.certificate)
    };
    eventually("nginx serves the old certificate", || serves(&old));

    replace(&sandbox, "tls.crt", &new.certificate);
    running.until_it_says(HELD);
    assert!(is_staged(&sandbox, &old));
    replace(&sandbox, "tls.key", &new.key);
    eventually("nginx serves the new certificate", || serves(&new));
    assert!(!running.stderr().contains("[emerg]"));
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn only_the_pair_is_held_and_a_withdrawn_key_still_goes() {
    for options in ["", ":atomic"] {
        let sandbox = Sandbox::new();
        let [old, new] = pairs(&sandbox, EC);
        sandbox.write("in/token", "1").write("in/revoked", "1");
        let running = watch(&sandbox, options);

        replace(&sandbox, "tls.key", &new.key);
        running.until_it_says("warning[key-mismatch]");
        replace(&sandbox, "token", "2");
        std::fs::remove_file(sandbox.path("in/revoked")).unwrap();
        eventually("the others rotate and leave", || {
            sandbox.holds("out/token", "2") && !sandbox.exists("out/revoked")
        });
        assert!(is_staged(&sandbox, &old));

        std::fs::remove_file(sandbox.path("in/tls.key")).unwrap();
        eventually("the key goes", || !sandbox.exists("out/tls.key"));
    }
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn a_damaged_half_is_held_too_and_so_is_a_pair_across_a_restart() {
    for options in ["", ":atomic"] {
        let sandbox = Sandbox::new();
        let [old, new] = pairs(&sandbox, EC);
        let running = watch(&sandbox, options);
        replace(&sandbox, "tls.key", &new.key[..100]);
        running.until_it_says(HELD).until_it_says("key-unusable");
        assert!(is_staged(&sandbox, &old));
        drop(running);

        replace(&sandbox, "tls.key", &new.key);
        let running = watch(&sandbox, options);
        running.until_it_says(HELD);
        assert!(is_staged(&sandbox, &old));
        replace(&sandbox, "tls.crt", &new.certificate);
        eventually("the new pair is in place", || is_staged(&sandbox, &new));
    }
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn what_never_matched_or_cannot_be_judged_is_not_held() {
    let sandbox = Sandbox::new();
    let [_, new] = pairs(&sandbox, EC);
    let third = self_signed(&sandbox, "third", EC);
    let edwards = ["a", "b"].map(|name| self_signed(&sandbox, name, ED25519));
    sandbox.write("in/tls.key", &new.key);
    let running = watch(&sandbox, "");
    running.until_it_says("key-mismatch");

    for (name, content) in [("tls.key", &third.key), ("tls.crt", &third.certificate)] {
        replace(&sandbox, name, content);
        sandbox.until_it_holds(&format!("out/{name}"), content);
    }
    // A pair has matched by now, but podprep cannot derive an Ed25519 public key.
    sandbox
        .write("in/tls.crt", &edwards[0].certificate)
        .write("in/tls.key", &edwards[1].key);
    sandbox.until_it_holds("out/tls.key", &edwards[1].key);
    assert!(!running.stderr().contains(HELD));
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn an_empty_key_or_an_error_page_is_held_and_the_app_is_not_told() {
    let sandbox = Sandbox::new();
    let [old, new] = pairs(&sandbox, EC);
    let keys = |key, token| {
        [
            ("tls.key", key),
            ("tls.crt", &*old.certificate),
            ("token", token),
        ]
    };
    let mut volume = Volume::new(&sandbox, "volume", &keys(&old.key, "0"));
    let run =
        sandbox.podprep("run --watch --reload-signal KILL --copy @/volume:@/out:exclude=token");
    let running = run.words("--copy @/volume/token:@/token sleep 600").spawn();
    running.until_it_says("exec");
    volume.rotate(&keys("", "0"));
    running.until_it_says(HELD);
    volume.rotate(&keys("<html>403</html>", "0"));
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert!(is_staged(&sandbox, &old));
    assert!(!running.stderr().contains("refreshed"));

    volume.rotate(&[
        ("tls.key", &new.key),
        ("tls.crt", &new.certificate),
        ("token", "0"),
    ]);
    running.finish().exits(137);
    assert!(is_staged(&sandbox, &new));
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn the_probe_of_a_sidecar_that_restarts_during_a_hold_passes() {
    let sandbox = Sandbox::new();
    let [old, new] = pairs(&sandbox, EC);
    let run = |command| sandbox.podprep(command).words("--watch --copy @/in:@/out");
    run("prepare").spawn().until_it_says("watching");
    replace(&sandbox, "tls.key", &new.key);
    let sidecar = run("prepare").spawn();
    sidecar.until_it_says(HELD).until_it_says("watching");
    run("check").succeeds();
    assert!(is_staged(&sandbox, &old));
}
