# The build context is target/dist, where images/build-binary leaves the binaries.
FROM scratch
ARG TARGETARCH
COPY podprep-linux-$TARGETARCH /podprep
USER 65532:65532
WORKDIR /
ENTRYPOINT ["/podprep"]
