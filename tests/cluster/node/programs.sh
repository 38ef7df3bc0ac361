# shellcheck shell=bash
# Fetching the programs that make up the node.

CONDA_PACKAGES=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 runc=1.4.1 kubernetes-helm=4 kustomize=5)
DEBIAN_PACKAGES=(containerd containernetworking-plugins catatonit)

# unpack_debian DIR APT_ARGS...: unpacked rather than installed, so that no
# service starts and nothing conflicts with the machine's own packages.
unpack_debian() {
    local deb
    (cd "$TOOLS/download" && apt-get -qq -o APT::Sandbox::User=root download "${@:2}")
    for deb in "$TOOLS"/download/*.deb; do
        dpkg-deb --extract "$deb" "$1"
        rm "$deb"
    done
}

install_base() {
    command -v micromamba >/dev/null || die "micromamba is missing"
    rm -rf "$TOOLS"/{conda,debian}
    micromamba create --quiet --yes --prefix "$TOOLS/conda" \
        --override-channels --channel conda-forge "${CONDA_PACKAGES[@]}" >&2
    retry 120 apt-get update || die "apt-get update failed"
    unpack_debian "$TOOLS/debian" "${DEBIAN_PACKAGES[@]}"
}

# containerd 2, from the testing suite of the machine's Debian mirror. apt gets
# lists of its own for this, and the machine's sources stay as they are.
install_testing() {
    local work=$TOOLS/download mirror
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ $mirror ]] || die "found no Debian mirror; run apt-get update"
    mkdir -p "$work/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror testing main" >"$work/sources.list"
    local options=(-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
    apt-get -qq -o APT::Sandbox::User=root "${options[@]}" update
    unpack_debian "$TOOLS/testing" "${options[@]}" containerd
}

# install_once PART STAMP: runs install_PART unless it last finished with this stamp.
install_once() {
    [[ $(cat "$TOOLS/$1.stamp" 2>/dev/null) != "$2" ]] || return 0
    say "installing the $1 programs into $TOOLS"
    rm -rf "$TOOLS/$1.stamp" "$TOOLS/download"
    mkdir "$TOOLS/download"
    "install_$1"
    rm -r "$TOOLS/download"
    echo "$2" >"$TOOLS/$1.stamp"
}

cmd_install() {
    [[ $CONTAINERD == stable || $CONTAINERD == testing ]] || die "CLUSTER_CONTAINERD must be stable or testing"
    local program
    for program in ip jq openssl unshare nsenter; do
        command -v "$program" >/dev/null || die "$program is missing (Debian: iproute2 jq openssl util-linux)"
    done
    mkdir -p "$TOOLS"
    (
        flock 9
        install_once base "${CONDA_PACKAGES[*]} ${DEBIAN_PACKAGES[*]}"
        [[ $CONTAINERD == stable ]] || install_once testing containerd
    ) 9>"$TOOLS/lock"
}
