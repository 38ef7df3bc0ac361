//! The real servers that the examples talk to. Both pass Pod Security `restricted`.

use serde_json::{Value, json};

use crate::harness::{Namespace, Pod, SshKey};

/// What libpq says of a password file that is too open.
pub const PGPASS_IGNORED: &str = "has group or world access";

/// Starts PostgreSQL with the accounts app, web and worker, and gives its address. Each needs its
/// password.
pub fn start_postgres(namespace: &Namespace) -> String {
    let script = r#"
        initdb --no-sync --auth-host=scram-sha-256 --auth-local=trust /tmp/db
        echo 'host all all all scram-sha-256' >>/tmp/db/pg_hba.conf
        for user in app web worker; do
            echo "create user $user password 'password-of-$user'"
            echo "create database $user strategy file_copy"
        done | postgres --single -F -D /tmp/db postgres
        exec postgres -F -D /tmp/db -h '*'"#;
    start(
        namespace,
        server("postgres", 999, script),
        "ready to accept connections",
    )
}

pub fn pgpass_of(user: &str) -> String {
    format!("*:*:*:{user}:password-of-{user}\n")
}

/// Starts PostgreSQL, and puts the password of the account app into the Secret `pgpass`.
pub fn start_postgres_with_secret(namespace: &Namespace) -> String {
    namespace.set_secret("pgpass", &[(".pgpass", &pgpass_of("app"))]);
    start_postgres(namespace)
}

/// Starts sshd with the repository `git@ADDRESS:app.git`, puts the one key that it accepts into the
/// Secret `git-ssh`, and gives its address. `saved` is what an editor did to the key on its way
/// there.
pub fn start_git_with_secret(namespace: &Namespace, saved: fn(&str) -> String) -> String {
    let (host, client) = (SshKey::generate(), SshKey::generate());
    let script = r#"
        cd /home/git
        umask 077
        printf %s "$HOST_KEY" >host_key
        printf %s "$CLIENT_KEY" >authorized_keys
        git init --quiet app.git
        git -C app.git -c user.name=test -c user.email=test@example.com commit --allow-empty --message=first
        exec /usr/sbin/sshd -De -f /dev/null -h /home/git/host_key \
            -o PidFile=none -o AuthorizedKeysFile=authorized_keys"#;
    let mut pod = server("sshd", 1000, script);
    pod["spec"]["securityContext"]["sysctls"] =
        json!([{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]);
    pod["spec"]["containers"][0]["env"] = json!([{"name": "HOST_KEY", "value": host.private}, {"name": "CLIENT_KEY", "value": client.public}]);
    let address = start(namespace, pod, "Server listening on 0.0.0.0");

    let known_hosts = format!("{address} {}", host.public);
    namespace.set_secret(
        "git-ssh",
        &[
            ("id_ed25519", &saved(&client.private)),
            ("known_hosts", &known_hosts),
        ],
    );
    address
}

#[track_caller]
pub fn assert_cloned(namespace: &Namespace, client: &Pod) {
    client.wait_succeeded();
    namespace
        .pod("sshd")
        .wait_for_log("sshd", "Accepted publickey for git");
}

/// A pod and its one container, both called `name`.
pub fn server(name: &str, uid: u32, script: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {
            "securityContext": {"runAsNonRoot": true, "runAsUser": uid, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": name,
                "image": "debian:local",
                "command": ["sh", "-ec", script],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

/// Applies a `server`, waits until it logs `greeting`, and gives its address.
pub fn start(namespace: &Namespace, manifest: Value, greeting: &str) -> String {
    let name = manifest["metadata"]["name"].as_str().unwrap();
    namespace.apply(&manifest);
    let pod = namespace.pod(name);
    pod.wait_ready();
    pod.wait_for_log(name, greeting);
    pod.get()["status"]["podIP"].as_str().unwrap().into()
}
