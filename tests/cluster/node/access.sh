# shellcheck shell=bash
# Reaching a node that runs.

# A PID and its start time: unlike the PID alone, never reused. Fails for a zombie.
identity() {
    local stat fields
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != Z ]] && echo "$1 ${fields[19]}"
}

# Prints the PID of the node's first process, if the one on record still runs.
node_pid() {
    local record
    record=$(cat "$STATE/node.pid" 2>/dev/null) || return 1
    [[ $(identity "${record% *}") == "$record" ]] && echo "${record% *}"
}

is_up() { node_pid >/dev/null; }
is_down() { ! is_up; }
require_up() { is_up || die "not running (start it with: tests/cluster/node/cluster up)"; }

in_node() {
    nsenter --target "$(node_pid)" --net --mount --pid --uts --ipc \
        env -i PATH="$NODE_PATH" "$@"
}

cmd_run() {
    (($#)) || die "run needs a command"
    require_up
    # kubectl lives for a moment, and would spend a quarter of it on its garbage and its threads.
    GOGC=off GOMEMLIMIT=256MiB GOMAXPROCS=1 nsenter --target "$(node_pid)" --net \
        env -u http_proxy -u https_proxy -u HTTP_PROXY -u HTTPS_PROXY \
        KUBECONFIG="$STATE/kubeconfig" KUBECACHEDIR="$STATE/kubectl-cache" PATH="$STATE/bin:$PATH" "$@"
}

cmd_kubectl() { cmd_run kubectl "$@"; }

cmd_ctr() {
    require_up
    in_node ctr --namespace k8s.io "$@"
}
