//! `certificate-expired`.

use super::tools::*;
use crate::support::*;

#[test]
#[ignore = "needs openssl: tests/all"]
fn an_expired_certificate_is_reported_with_the_date_that_openssl_reads() {
    let sandbox = Sandbox::new();
    let old = issued(&sandbox, "old", "old", -1);
    let date = openssl(
        &sandbox,
        "x509 -in old.crt -noout -enddate -dateopt iso_8601",
    );
    let minute = &date.strip_prefix("notAfter=").unwrap()[..16];

    sandbox.write("in/tls.crt", old.certificate);
    let run = |command: &str| sandbox.podprep(&command.replace('#', "--copy @/in:@/out"));
    for command in ["prepare #", "run # true", "check #"] {
        run(command)
            .succeeds()
            .says("certificate-expired")
            .says(minute);
    }
    run("prepare # --strict").fails(65, "certificate-expired");

    // From 2050 on, the date has another encoding.
    let lasting = issued(&sandbox, "lasting", "lasting", 40_000);
    prepare(&[("tls.crt", &lasting.certificate)]).without_warning();
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn a_chain_ends_with_its_leaf_and_a_bundle_with_its_last_authority() {
    let sandbox = Sandbox::new();
    let make = |name, issuer, days| issued(&sandbox, name, issuer, days).certificate;
    let (ca, old_ca) = (make("ca", "ca", 1), make("old", "old", -1));
    let older_ca = make("older", "older", -1);
    let (old_leaf, leaf) = (make("a", "ca", -1), make("b", "old", 1));
    let stage = |first: &str, second: &str| prepare(&[("tls.crt", &[first, second].concat())]);

    stage(&old_leaf, &ca).warns("certificate-expired");
    stage(&ca, &old_leaf).warns("certificate-expired");
    stage(&old_ca, &older_ca).warns("certificate-expired");
    stage(&leaf, &old_ca).without_warning();
    stage(&old_ca, &ca).without_warning();
}

#[test]
#[ignore = "needs Debian's ca-certificates: tests/all"]
fn the_systems_own_bundle_passes() {
    let bundle = std::fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap();
    prepare(&[("ca.crt", &bundle)]).without_warning();
    // The control: it was read to its end.
    prepare(&[("ca.crt", &bundle[..bundle.len() - 100])]).warns("key-unusable");
}
