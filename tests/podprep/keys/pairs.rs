//! `key-mismatch`.

use super::tools::*;
use crate::support::*;

#[test]
#[ignore = "needs root, openssl and nginx: tests/all"]
fn it_agrees_with_nginx_on_each_encoding_of_a_key() {
    let sandbox = Sandbox::new();
    let rsa_forms = ["pkey", "pkey -traditional"];
    let ec_forms = [
        "pkey",
        "ec",
        "ec -conv_form compressed",
        "ec -param_enc explicit",
    ];
    for (algorithm, forms) in [(RSA, &rsa_forms[..]), (EC, &ec_forms)] {
        let own = self_signed(&sandbox, "own", algorithm).certificate;
        let other = self_signed(&sandbox, "other", algorithm).certificate;
        for form in forms {
            let key = openssl(&sandbox, &format!("{form} -in own.key"));
            load_in_nginx(&sandbox, &key, &own)
                .exits(0)
                .without_warning();
            load_in_nginx(&sandbox, &key, &other)
                .exits(1)
                .warns("key-mismatch");
        }
    }
    let check = sandbox.podprep("check --copy @/in:@/out");
    check.succeeds().says("key-mismatch");
    sandbox
        .podprep("prepare --strict --copy @/in:@/denied")
        .fails(65, "key-mismatch");
    assert!(sandbox.tree("denied").is_empty());
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn a_key_that_does_not_show_its_public_part_passes() {
    let sandbox = Sandbox::new();
    let other = self_signed(&sandbox, "other", EC);
    self_signed(&sandbox, "own", EC);
    for form in [
        "ec -no_public",
        "pkey -aes128 -passout pass:x",
        "ec -aes128 -passout pass:x",
    ] {
        let key = openssl(&sandbox, &format!("{form} -in own.key"));
        prepare(&[("tls.key", &key), ("tls.crt", &other.certificate)]).without_warning();
    }
    let [one, another] = ["one", "another"].map(|name| self_signed(&sandbox, name, ED25519));
    prepare(&[("tls.key", &one.key), ("tls.crt", &another.certificate)]).without_warning();
    // Its algorithm shows all the same.
    prepare(&[("tls.key", &one.key), ("tls.crt", &other.certificate)]).warns("key-mismatch");
}

#[test]
#[ignore = "needs root, openssl and nginx: tests/all"]
fn any_certificate_of_a_chain_or_a_combined_file_may_match() {
    let sandbox = Sandbox::new();
    let ca = self_signed(&sandbox, "ca", EC).certificate;
    let [web, other] = ["web", "other"].map(|name| issued(&sandbox, name, "ca", 1));
    let chain = web.certificate.clone() + &ca;
    let (combined, mixed) = (web.key.clone() + &chain, chain.clone() + &other.key);

    load_in_nginx(&sandbox, &web.key, &chain)
        .exits(0)
        .without_warning();
    load_in_nginx(&sandbox, &other.key, &chain)
        .exits(1)
        .warns("key-mismatch");
    load_in_nginx(&sandbox, &combined, &combined)
        .exits(0)
        .without_warning();
    load_in_nginx(&sandbox, &mixed, &mixed)
        .exits(1)
        .warns("key-mismatch");
    load_in_nginx(&sandbox, &chain, &web.key)
        .exits(1)
        .says("the other's name");

    prepare(&[
        ("tls.key", &web.key),
        ("tls.crt", &(ca.clone() + &web.certificate)),
    ])
    .without_warning();
    prepare(&[("mongod.pem", &combined)]).without_warning();
    prepare(&[("mongod.pem", &mixed)]).warns("key-mismatch");
}

#[test]
#[ignore = "needs openssl: tests/all"]
fn only_namesakes_in_one_directory_are_compared() {
    let sandbox = Sandbox::new();
    let [one, other] = ["one", "other"].map(|name| self_signed(&sandbox, name, EC));
    let stage = |key, certificate| prepare(&[(key, &one.key), (certificate, &other.certificate)]);
    for (key, certificate) in [
        ("web.key", "web.pem"),
        ("a/client.key", "a/client.cert"),
        ("server-key.pem", "server.pem"),
        ("server-key.pem", "server-cert.pem"),
        ("key.pem", "cert.pem"),
    ] {
        stage(key, certificate)
            .warns("key-mismatch")
            .says(certificate);
    }
    for (key, certificate) in [("tls.key", "ca.crt"), ("a/tls.key", "b/tls.crt")] {
        stage(key, certificate).without_warning();
    }
}
