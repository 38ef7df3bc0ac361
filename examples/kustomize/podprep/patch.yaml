apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: podprep-install
          image: podprep
          args: [install, --no-env, /.podprep/bin/podprep]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: 100m, memory: 32Mi}
          volumeMounts:
            - {name: podprep-bin, mountPath: /.podprep/bin}
        - name: podprep
          image: replaced-by-the-app-image
          workingDir: /
          command: [/.podprep/bin/podprep, prepare, --no-env, "--copy=/.podprep/source:/.podprep/staged"]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: 100m, memory: 32Mi}
          volumeMounts:
            - {name: podprep-bin, mountPath: /.podprep/bin, readOnly: true}
            - {name: credentials, mountPath: /.podprep/source, readOnly: true}
            - {name: podprep-staged, mountPath: /.podprep/staged}
      volumes:
        - {name: podprep-bin, emptyDir: {sizeLimit: 4Mi}}
        - {name: podprep-staged, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
