# shellcheck shell=bash
# What runs inside the node's namespaces.

# The controllers of each cgroup v1 hierarchy, and this process's place in it.
cgroup_hierarchies() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

# Moves into a child of the caller's own cgroups, so that the caller's limits
# still bind the pods, and then into the new namespaces.
node_launch() {
    local controllers path group setting
    while read -r controllers path; do
        group=/sys/fs/cgroup/${controllers#name=}${path%/}/cluster-$$
        mkdir "$group"
        echo "$group" >>"$STATE/cgroups"
        if [[ $controllers == cpuset ]]; then
            for setting in cpuset.cpus cpuset.mems; do cat "$group/../$setting" >"$group/$setting"; done
        fi
        echo $$ >"$group/cgroup.procs"
    done <<<"$(cgroup_hierarchies)"
    exec unshare --net --mount --pid --uts --ipc --cgroup --kill-child "$SELF" _init
}

mount_node_filesystems() {
    local controllers options setting
    mount --no-mtab -t tmpfs -o mode=755 tmpfs /run # first: mount keeps notes there
    mount -t proc proc /proc
    umount --recursive /sys
    mount -t sysfs sysfs /sys
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while read -r controllers _; do
        options=$controllers
        [[ $controllers != name=* ]] || options=none,$controllers
        mkdir "/sys/fs/cgroup/${controllers#name=}"
        mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done <<<"$(cgroup_hierarchies)"

    mount --bind "$STATE/var/lib" /var/lib
    mount --bind "$STATE/var/log" /var/log

    # The kubelet rewrites these machine-wide settings when they differ from
    # what it wants. Show it the values it wants, and the real ones stay as they are.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        install -D -m 644 /dev/stdin "/run/sysctl/${setting%=*}" <<<"${setting#*=}"
        mount --bind "/run/sysctl/${setting%=*}" "/proc/sys/${setting%=*}"
    done

    # Shared among the node's own namespaces only: unshare cut the tie to the host.
    mount --make-rshared /
}

# daemon PROGRAM ARGS...: starts it, and again if it ends.
daemon() {
    while :; do
        "$@" || true
        sleep 1
    done >>"$STATE/logs/$1.log" 2>&1 &
}

# The first process of the node.
node_init() {
    ((BASHPID == 1)) || die "_init is for internal use"
    local host_pid
    read -r host_pid _ </proc/self/stat # /proc is still the host's here
    identity "$host_pid" >"$STATE/node.pid"

    mount_node_filesystems
    hostname "$NODE_NAME"
    ip link set lo up
    ip link add node0 type bridge
    ip address add "$NODE_IP/32" dev node0
    ip link set node0 up
    cd "$STATE"

    daemon etcd --data-dir /var/lib/etcd --logger zap \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
        --listen-peer-urls http://127.0.0.1:2380
    daemon containerd --config containerd.toml
    daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --advertise-address "$NODE_IP" --secure-port 443 --service-cluster-ip-range "$SERVICE_CIDR" \
        --tls-cert-file pki/server.crt --tls-private-key-file pki/server.key --client-ca-file pki/ca.crt \
        --kubelet-client-certificate pki/admin.crt --kubelet-client-key pki/admin.key \
        --kubelet-certificate-authority pki/ca.crt --kubelet-preferred-address-types InternalIP \
        --service-account-issuer https://kubernetes.default.svc \
        --service-account-key-file pki/tokens.crt --service-account-signing-key-file pki/tokens.key \
        --authorization-mode RBAC --allow-privileged \
        --feature-gates ImageVolume=true,MutatingAdmissionPolicy=true \
        --runtime-config admissionregistration.k8s.io/v1beta1=true

    retry 120 kubectl --kubeconfig kubeconfig --cache-dir kubectl-cache get --raw /readyz ||
        die "the API server did not start"
    daemon kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
        --root-ca-file pki/ca.crt --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins
    daemon kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
    daemon kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip "$NODE_IP"

    exec catatonit -P # sleeps, and reaps orphans
}
