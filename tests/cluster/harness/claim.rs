//! A claim on a new directory of the node.

use serde_json::json;

use super::Namespace;

pub struct Claim<'a> {
    namespace: &'a Namespace,
    volume: String,
}

impl<'a> Claim<'a> {
    /// The directory is root's, with the mode 0755, until root has run `script` in it.
    pub fn new(namespace: &'a Namespace, name: &str, script: &str) -> Self {
        let volume = format!("{}-{name}", namespace.name());
        let claim = Claim { namespace, volume };
        claim.as_root(script);
        let any_node =
            json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]});
        let (size, modes) = (json!({"storage": "1Gi"}), json!(["ReadWriteOnce"]));
        namespace.apply(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim.volume},
            "spec": {
                "capacity": size, "accessModes": modes, "local": {"path": claim.path()},
                "claimRef": {"namespace": namespace.name(), "name": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [any_node]}},
            },
        }));
        namespace.apply(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
            "spec": {
                "accessModes": modes, "resources": {"requests": size},
                "storageClassName": "", "volumeName": claim.volume,
            },
        }));
        claim
    }

    fn path(&self) -> String {
        format!("/var/lib/test-volumes/{}", self.volume)
    }

    /// Runs a script in the directory, and gives what it prints.
    pub fn as_root(&self, script: &str) -> String {
        let namespace = Namespace::new("claim");
        namespace.apply(json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "root"},
            "spec": {
                "restartPolicy": "Never",
                "containers": [{
                    "name": "root", "image": "busybox:local", "workingDir": "/data",
                    "command": ["sh", "-ec", script],
                    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
                }],
                "volumes": [
                    {"name": "data", "hostPath": {"path": self.path(), "type": "DirectoryOrCreate"}},
                ],
            },
        }));
        namespace.pod("root").wait_succeeded();
        namespace.pod("root").logs("root")
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let _ = self
            .namespace
            .kubectl(&["delete", "pv", &self.volume, "--wait=false"]);
    }
}
