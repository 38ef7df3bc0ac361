//! The plugin for macOS, which is only type-checked, and for Windows, which runs under Wine.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::{CHECKOUT, shell_in};

/// Rust's library takes its random numbers from this function, which Debian 12's Wine lacks.
const PROCESS_PRNG: &str = "char SystemFunction036(void *, unsigned);
    int ProcessPrng(void *bytes, unsigned long long length) { return SystemFunction036(bytes, length); }";

#[test]
#[ignore = "needs Rust's source: tests/all"]
fn the_plugin_type_checks_for_macos() {
    shell_in(CHECKOUT, "tests/cross-build macos");
}

#[test]
#[ignore = "needs MinGW and Wine: tests/all"]
fn the_windows_build_says_what_the_linux_build_says() {
    let windows = shell_in(CHECKOUT, "tests/cross-build windows");
    let directory = tempfile::tempdir().unwrap();
    shell_in(
        &directory,
        &format!(
            "echo '{PROCESS_PRNG}' | x86_64-w64-mingw32-gcc -shared -xc -o bcryptprimitives.dll -"
        ),
    );
    let app = json!({
        "name": "app", "image": "app:1", "securityContext": {"readOnlyRootFilesystem": true},
        "volumeMounts": [{"name": "keys", "mountPath": "/etc/keys"}],
    });
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"},
        "spec": {
            "securityContext": {"runAsUser": 1000}, "containers": [app],
            "volumes": [{"name": "keys", "secret": {"secretName": "keys", "defaultMode": 0o400}}],
        },
    });
    let mut failed = pod.clone();
    failed["spec"]["volumes"][0]["secret"]["defaultMode"] = json!(0o444);
    let status = json!({"name": "app", "state": {"terminated": {"exitCode": 1}}});
    failed["status"] = json!({"phase": "Failed", "containerStatuses": [status]});
    let log = "mkdir /var/cache/app/a: Read-only file system\r\n".to_owned();
    for (name, text) in [
        ("pod", pod.to_string()),
        ("failed", failed.to_string()),
        ("log", log),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }

    for (arguments, wanted) in [
        ("lint -f pod", "error[secret-unreadable]"),
        (
            "inject -f pod --image podprep:1 --volume keys --passwd --writable /var/cache",
            "files/var/cache",
        ),
        (
            "why -f failed --logs log",
            r#""podprep/writable":"/var/cache/app""#,
        ),
    ] {
        let [by_linux, by_wine] = [
            &[env!("CARGO_BIN_EXE_kubectl-podprep")][..],
            &["/usr/lib/wine/wine64", windows.trim()],
        ]
        .map(|program| {
            let mut command = Command::new("unshare");
            command.args(["--net", "--pid", "--fork", "--mount-proc"]);
            command.args(program).args(arguments.split(' '));
            command.env("WINEPREFIX", directory.path().join("wine"));
            command.env("WINEDEBUG", "-all").current_dir(&directory);
            command.output().unwrap()
        });
        let printed = String::from_utf8_lossy(&by_wine.stdout);
        assert!(printed.contains(wanted), "{by_wine:?}");
        assert_eq!(printed, String::from_utf8_lossy(&by_linux.stdout));
        assert_eq!(by_wine.status.code(), by_linux.status.code());
    }
}
