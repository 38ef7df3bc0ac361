# shellcheck shell=bash
# Getting images into the node, which has no registry.

cmd_load_image() {
    [[ $# == 1 && -f $1 ]] || die "load-image needs an archive file"
    cmd_ctr images import - <"$1" >/dev/null
}

# The image that holds each pod's namespaces open.
load_pause_image() {
    local build=$STATE/pause digest
    install -D "$TOOLS/debian/usr/bin/catatonit" "$build/root/pause"
    tar --create --numeric-owner --file "$build/layer.tar" --directory "$build/root" .
    digest=$(sha256sum <"$build/layer.tar")
    jq -n --arg arch "$(dpkg --print-architecture)" --arg layer "sha256:${digest%% *}" '{
        architecture: $arch, os: "linux",
        config: {User: "65535:65535", Entrypoint: ["/pause", "-P"]},
        rootfs: {type: "layers", diff_ids: [$layer]}
    }' >"$build/config.json"
    jq -n '[{Config: "config.json", RepoTags: ["pause:local"], Layers: ["layer.tar"]}]' >"$build/manifest.json"
    tar --create --file "$build/image.tar" --directory "$build" manifest.json config.json layer.tar
    cmd_load_image "$build/image.tar"
}
