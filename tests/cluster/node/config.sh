# shellcheck shell=bash
# The node's certificates and configuration files.

# certificate NAME SUBJECT [OPENSSL_ARGS...]
certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 \
        -keyout "$STATE/pki/$1.key" -out "$STATE/pki/$1.crt" -subj "$2" "${@:3}" 2>>"$STATE/logs/openssl.log" ||
        die "could not make a certificate; see $STATE/logs/openssl.log"
}

write_credentials() {
    local signed=(-CA "$STATE/pki/ca.crt" -CAkey "$STATE/pki/ca.key" -addext basicConstraints=CA:FALSE)
    certificate ca /CN=test-cluster
    certificate server "/CN=$NODE_NAME" "${signed[@]}" -addext "subjectAltName=IP:$NODE_IP,IP:127.0.0.1"
    certificate admin /O=system:masters/CN=admin "${signed[@]}"
    certificate tokens /CN=service-account-tokens

    install -m 600 /dev/stdin "$STATE/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: test
contexts:
  - {name: test, context: {cluster: test, user: admin}}
clusters:
  - {name: test, cluster: {server: "https://127.0.0.1", certificate-authority: pki/ca.crt}}
users:
  - {name: admin, user: {client-certificate: pki/admin.crt, client-key: pki/admin.key}}
YAML
}

write_node_config() {
    cat >"$STATE/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:local"
# Lowering an OOM score takes CAP_SYS_RESOURCE, which root may lack.
restrict_oom_score_adj = true
cni = { bin_dir = "$TOOLS/debian/usr/lib/cni", conf_dir = "$STATE/cni" }

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "$TOOLS/conda/bin/runc" }
TOML

    cat >"$STATE/cni/pods.conflist" <<JSON
{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "pods", "isGateway": true,
    "ipam": {"type": "host-local", "subnet": "$POD_CIDR", "routes": [{"dst": "$SERVICE_CIDR"}]}
  }]
}
JSON

    cat >"$STATE/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
tlsCertFile: pki/server.crt
tlsPrivateKeyFile: pki/server.key
authentication:
  x509: {clientCAFile: pki/ca.crt}
featureGates: {ImageVolume: true}
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins
resolvConf: ""
# Nothing answers there; without it every pod gets a warning event.
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
# The defaults of these two take CAP_SYS_RESOURCE.
oomScoreAdj: $(</proc/self/oom_score_adj)
maxOpenFiles: $(ulimit -Hn)
# A collected image cannot be pulled again, and the disk is not ours to judge.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
YAML
}
