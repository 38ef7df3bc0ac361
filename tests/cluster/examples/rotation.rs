use super::example::{Example, assert_no_warning};
use crate::harness::{Certificate, Namespace, Pod, eventually};

const WRAPPER: &str = "manifests/rotation-wrapper.yaml";

fn issue(namespace: &Namespace, common_name: &str) -> Certificate {
    let certificate = Certificate::self_signed(common_name);
    namespace.set_secret(
        "tls",
        &[("tls.crt", &certificate.pem), ("tls.key", &certificate.key)],
    );
    certificate
}

fn serves(pod: &Pod, certificate: &Certificate) -> bool {
    pod.exec(
        "nginx",
        &["openssl", "s_client", "-connect", "127.0.0.1:8443"],
    )
    .stdout
    .contains(&certificate.pem)
}

fn assert_renews_without_a_restart(path: &str) {
    let namespace = Namespace::restricted("rotation");
    let first = issue(&namespace, "first");
    let pod = Example::load(&namespace, path, &[]).start();
    pod.wait_ready();
    assert!(serves(&pod, &first));

    for name in ["second", "third"] {
        let renewed = issue(&namespace, name);
        eventually(&format!("nginx to serve the {name} certificate"), || {
            pod.sync_volumes();
            serves(&pod, &renewed).then_some(())
        });
    }
    assert_eq!(
        pod.sh("nginx", "stat -Lc '%a %u' /run/tls/tls.key")
            .success(),
        "400 1000\n"
    );
    assert_eq!(pod.status_of("nginx")["restartCount"], 0);
    assert_no_warning(&namespace, &pod);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_wrapper_renews_the_certificate() {
    assert_renews_without_a_restart(WRAPPER);
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn the_sidecar_renews_the_certificate() {
    assert_renews_without_a_restart("manifests/rotation-sidecar.yaml");
}

#[test]
#[ignore = "needs a cluster: tests/all"]
fn with_watch_false_the_copy_goes_stale() {
    let namespace = Namespace::restricted("rotation-control");
    let first = issue(&namespace, "first");
    let mut example = Example::load(&namespace, WRAPPER, &[]);
    let command = example.spec()["containers"][0]["command"]
        .as_array_mut()
        .unwrap();
    command.retain(|word| word != "--reload-signal=HUP");
    *command.iter_mut().find(|word| *word == "--watch").unwrap() = "--watch=false".into();
    let pod = example.start();
    pod.wait_ready();

    let second = issue(&namespace, "second");
    eventually("the kubelet to deliver the Secret", || {
        pod.sync_volumes();
        (pod.sh("nginx", "cat /mnt/tls/tls.crt").stdout == second.pem).then_some(())
    });
    assert_eq!(pod.sh("nginx", "cat /run/tls/tls.crt").success(), first.pem);
    assert!(serves(&pod, &first));
}
