# Redis with no shell, doing what the official image's entrypoint script does, and taking its
# password from REDIS_PASSWORD or from the file that REDIS_PASSWORD_FILE names. A command line of
# your own replaces the whole configuration, so add --include /dev/shm/redis/redis.conf to it.
ARG PODPREP=registry.example.com/podprep:0.3.0
ARG REDIS=redis:7-bookworm

FROM $PODPREP AS podprep

# Takes the two programs, and the libraries that they load, out of an image that has them.
FROM $REDIS AS redis
RUN mkdir -p /out/usr/bin /out/data \
    && cp "$(command -v redis-server)" "$(command -v redis-cli)" /out/usr/bin/ \
    && cp -L --parents $(LD_TRACE_LOADED_OBJECTS=1 redis-server | grep -o '/[^ ]*') /out

FROM scratch
COPY --from=redis /out /
COPY --from=podprep /podprep /podprep
COPY redis.conf /etc/redis/
ENV PATH=/usr/bin
VOLUME /data
WORKDIR /data
# /dev/shm is memory that any uid can write, even under a read-only root.
ENTRYPOINT ["/podprep", "run", \
    "--default-command=redis-server", "--only-for=redis-server", \
    "--user=999:999", "--own=/data", "--umask=077", \
    "--template=/etc/redis/redis.conf:/dev/shm/redis/", \
    "--export=REDIS_PASSWORD", "--unset=REDIS_PASSWORD", \
    "--"]
CMD ["redis-server", "/dev/shm/redis/redis.conf"]
