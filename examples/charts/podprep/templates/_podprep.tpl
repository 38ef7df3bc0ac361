{{/*
The four templates that a chart includes. Each gives the items of a list, or nothing, and all take the same dict:

  root                the chart's top-level context; the values are root.Values.podprep
  image               the app container's image
  imagePullPolicy     the app container's, if it has one
  securityContext     the app container's, if it has one
  podSecurityContext  the pod's, if it has one
*/}}

{{- define "podprep.initContainers" -}}
{{- $values := .root.Values.podprep -}}
{{- if include "podprep.internal.installs" . }}
- name: podprep-install
  {{- include "podprep.internal.ownImage" . | nindent 2 }}
  command: [/podprep, install, --no-env, /.podprep/bin/podprep]
  {{- include "podprep.internal.confinement" . | nindent 2 }}
  volumeMounts:
    - {name: podprep-bin, mountPath: /.podprep/bin}
{{- end }}
{{- if $values.secrets }}
{{- $borrows := include "podprep.internal.borrowsAppImage" . }}
{{- $binary := $borrows | empty | ternary "/podprep" "/.podprep/bin/podprep" }}
- name: podprep
  {{- if $borrows }}
  image: {{ required "podprep: pass the app's image to the templates as \"image\"" .image | quote }}
  imagePullPolicy: {{ .imagePullPolicy | default $values.imagePullPolicy }}
  workingDir: /
  {{- else }}
  {{- include "podprep.internal.ownImage" . | nindent 2 }}
  {{- end }}
  command:
    - {{ $binary }}
    - prepare
    {{- include "podprep.internal.plan" . | nindent 4 }}
  {{- if $values.watch }}
    - --watch
  restartPolicy: Always
  startupProbe:
    exec:
      command:
        - {{ $binary }}
        - check
        {{- include "podprep.internal.plan" . | nindent 8 }}
    periodSeconds: 1
    timeoutSeconds: 10
    failureThreshold: 60
  {{- end }}
  {{- include "podprep.internal.confinement" . | nindent 2 }}
  volumeMounts:
    {{- if $borrows }}
    - {name: podprep-bin, mountPath: /.podprep/bin, readOnly: true}
    {{- end }}
    - {name: podprep-staged, mountPath: /.podprep/staged}
    {{- range $index, $_ := $values.secrets }}
    - {name: podprep-source-{{ $index }}, mountPath: /.podprep/source/{{ $index }}, readOnly: true}
    {{- end }}
{{- end }}
{{- end }}

{{- define "podprep.command" -}}
{{- with .root.Values.podprep.wrapper }}
- /.podprep/bin/podprep
- run
- --no-env
{{- if has "--mesh=auto" . }}
- --pod-annotations=/.podprep/podinfo/annotations
{{- end }}
{{- range . }}
- {{ tpl . $.root | quote }}
{{- end }}
- --
{{- end }}
{{- end }}

{{- define "podprep.volumeMounts" -}}
{{- $values := .root.Values.podprep -}}
{{- /* A subPath, because the volume's own root is world-writable and only root could change that. */ -}}
{{- range $index, $secret := $values.secrets }}
- {name: podprep-staged, subPath: "{{ $index }}", mountPath: {{ quote $secret.mountPath }}}
{{- end }}
{{- with $values.wrapper }}
- {name: podprep-bin, mountPath: /.podprep/bin, readOnly: true}
{{- if has "--mesh=auto" . }}
- {name: podprep-podinfo, mountPath: /.podprep/podinfo, readOnly: true}
{{- end }}
{{- end }}
{{- end }}

{{- define "podprep.volumes" -}}
{{- $values := .root.Values.podprep -}}
{{- if include "podprep.internal.installs" . }}
- name: podprep-bin
  emptyDir: {sizeLimit: 4Mi}
{{- end }}
{{- if $values.secrets }}
- name: podprep-staged
  emptyDir: {medium: Memory, sizeLimit: {{ $values.sizeLimit }}}
{{- end }}
{{- /* 292 is 0444: any uid can read it, with or without fsGroup, and only podprep's container mounts it. */ -}}
{{- range $index, $secret := $values.secrets }}
- name: podprep-source-{{ $index }}
  secret:
    secretName: {{ tpl $secret.secretName $.root | quote }}
    defaultMode: 292
    optional: {{ has "optional" ($secret.options | default list) }}
{{- end }}
{{- if has "--mesh=auto" ($values.wrapper | default list) }}
- name: podprep-podinfo
  downwardAPI:
    items:
      - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
{{- end }}
{{- end }}
