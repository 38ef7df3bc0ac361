# A chart that depends on this one sets these under `podprep:`.

# Where you pushed podprep's image.
image: ""
imagePullPolicy: IfNotPresent

# Each Secret appears at its mountPath as a private, writable directory of the app's own files.
#   - secretName: app-ssh
#     mountPath: /home/app/.ssh
#     mode: "0600"      # default 0400
#     options: [text]   # further options of --copy
secrets: []

# Keep the copies current with a native sidecar. Otherwise they are made once, when the pod starts.
watch: false

# Options of `podprep run`, such as --mesh=auto. With none, the app's command is not wrapped.
wrapper: []

# Of the memory volume that holds the copies. A refresh holds the old and the new ones at once.
sizeLimit: 8Mi

# Requests equal limits, so a Guaranteed pod stays Guaranteed. The copies count as this memory.
resources:
  requests: {cpu: 100m, memory: 32Mi}
  limits: {cpu: 100m, memory: 32Mi}
