apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  key: the-key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 0
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        fsGroup: 1337
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: app
          image: busybox:local
          command:
            - sh
            - -ec
            - |
              chmod 0400 /etc/picky/key
              stat -Lc 'serving with %a %u' /etc/picky/key
              exec sleep 3600
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/picky, readOnly: true}
      volumes:
        - name: keys
          secret:
            secretName: {{ .Release.Name }}
            defaultMode: 0400
