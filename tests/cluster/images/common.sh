# shellcheck shell=bash
# Building test images with buildah, and handing them to the cluster.

# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/../../../images/common.sh"

CLUSTER=${TEST_CLUSTER:-$CHECKOUT/tests/cluster/node/cluster}
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# A store of the tests' own, so that the machine's images stay as they are.
store() { buildah --root "$CACHE/buildah" --runroot "$CACHE/buildah-run" "$@"; }

# build_and_load NAME BUILDAH_ARGS...
build_and_load() {
    local name=$1
    store build --quiet --pull-never --isolation chroot --tag "$name" "${@:2}" >/dev/null
    store push --quiet "$name" "docker-archive:$WORK/image.tar:$name"
    "$CLUSTER" load-image "$WORK/image.tar"
    rm "$WORK/image.tar"
}
