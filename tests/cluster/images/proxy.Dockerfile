FROM busybox:local
COPY tini-static proxy /
USER 1337:1337
# As PID 1 the proxy would ignore SIGTERM.
ENTRYPOINT ["/tini-static", "-s", "-e", "143", "--", "/proxy"]
CMD ["istio"]
