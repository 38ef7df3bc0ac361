# Like distroless's :debug-nonroot images: a shell, and a cwd that only one uid can enter.
FROM busybox-podprep:local
USER 65532:65532
WORKDIR /home/nonroot
