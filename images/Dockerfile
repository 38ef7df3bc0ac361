# podprep's image: the static binary and nothing else. images/build makes it for both architectures.
# The build context is target/dist, where images/build-binary leaves the binaries.
FROM scratch
ARG TARGETARCH
ARG VERSION
ARG REVISION
LABEL org.opencontainers.image.title="podprep" \
      org.opencontainers.image.description="Stages secrets, checks identity, waits for the mesh, then execs" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="$VERSION" \
      org.opencontainers.image.revision="$REVISION"
COPY podprep-linux-$TARGETARCH /podprep
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# Any uid can enter it.
WORKDIR /
ENTRYPOINT ["/podprep"]
