# An app that knows nothing of podprep. As it stands, psql ignores its .pgpass, which the group can read.
#
#   kubectl create secret generic pgpass --from-file=.pgpass
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db-client
spec:
  selector:
    matchLabels: {app: db-client}
  template:
    metadata:
      labels: {app: db-client}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1337
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: app
          image: registry.example.com/psql:15
          command:
            - sh
            - -c
            - while psql --no-password -Atc "select 'logged in as ' || user"; do sleep 60; done
          env:
            - {name: PGHOST, value: db.example.com}
            - {name: PGUSER, value: app}
            - {name: PGPASSFILE, value: /run/db/.pgpass}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /run/db}
      volumes:
        - name: credentials
          secret: {secretName: pgpass, defaultMode: 0440}
