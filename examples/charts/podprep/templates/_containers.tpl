{{/*
The containers that the library adds. Each takes the caller's dict, with the settings added as
"settings". These templates may change in any release.
*/}}

{{- define "podprep.internal.install" -}}
- name: podprep-install
  {{- include "podprep.internal.ownImage" . | nindent 2 }}
  command: [/podprep, install, --no-env, /.podprep/bin/podprep]
  {{- include "podprep.internal.confinement" . | nindent 2 }}
  volumeMounts:
    - {name: podprep-bin, mountPath: /.podprep/bin}
{{- end }}

{{/*
Root with SETUID acts as the owner of a private directory. Unlike DAC_READ_SEARCH, that is allowed
by Pod Security `baseline`, and it also serves for a change of mode.
*/}}
{{- define "podprep.internal.own" -}}
{{- $context := include "podprep.internal.securityContext" . | fromYaml -}}
{{- $_ := set $context "runAsUser" 0 -}}
{{- $_ := set $context "runAsNonRoot" false -}}
{{- $_ := set $context.capabilities "add" (list "CHOWN" "SETUID") -}}
- name: podprep-own
  {{- include "podprep.internal.ownImage" . | nindent 2 }}
  workingDir: /
  command:
    - /podprep
    - prepare
    - --no-env
    {{- range $index, $item := .settings.own }}
    {{- $options := $item.options | default list }}
    {{- if not (regexMatch "(^|,)owner=" (join "," $options)) }}
    {{- $cure := "podprep.own has no owner. State a runAsUser, or add the option owner=UID" }}
    {{- $options = prepend $options (print "owner=" (required $cure $.settings.uid)) }}
    {{- end }}
    - {{ printf "--own=/.podprep/own/%d:%s" $index (join "," $options) | quote }}
    {{- end }}
  securityContext: {{- toYaml $context | nindent 4 }}
  resources: {{- toYaml .settings.resources | nindent 4 }}
  volumeMounts:
    {{- range $index, $item := .settings.own }}
    - name: {{ tpl $item.volume $.root | quote }}
      mountPath: /.podprep/own/{{ $index }}
      {{- with $item.subPath }}
      subPath: {{ tpl . $.root | quote }}
      {{- end }}
    {{- end }}
{{- end }}

{{/* The volumes are mounted aside, where they do not hide the image's files. */}}
{{- define "podprep.internal.seed" -}}
- name: podprep-seed
  {{- include "podprep.internal.appImage" . | nindent 2 }}
  command:
    - /.podprep/bin/podprep
    - prepare
    - --no-env
    {{- range $index, $item := .settings.seed }}
    {{- $path := include "podprep.internal.path" (list $.root $item.path) }}
    {{- if contains ":" $path }}{{ fail (printf "podprep.seed: %q holds a colon" $path) }}{{ end }}
    {{- $options := $item.options | default list | join "," }}
    - {{ printf "--seed=%s:/.podprep/seed/%d:%s" $path $index $options | trimSuffix ":" | quote }}
    {{- end }}
  {{- include "podprep.internal.confinement" . | nindent 2 }}
  volumeMounts:
    - {name: podprep-bin, mountPath: /.podprep/bin, readOnly: true}
    {{- range $index, $item := .settings.seed }}
    - name: {{ tpl ($item.volume | default (print "podprep-seed-" $index)) $.root | quote }}
      mountPath: /.podprep/seed/{{ $index }}
      {{- with $item.subPath }}
      subPath: {{ tpl . $.root | quote }}
      {{- end }}
    {{- end }}
{{- end }}

{{/* In the app's image, so that the files keep that image's accounts. */}}
{{- define "podprep.internal.passwd" -}}
{{- $home := include "podprep.internal.path" (list .root .settings.home) -}}
- name: podprep-passwd
  {{- include "podprep.internal.appImage" . | nindent 2 }}
  command:
    - /.podprep/bin/podprep
    - prepare
    - --no-env
    - {{ print "--home=" $home | quote }}
    - --passwd=/.podprep/accounts
    {{- if eq $home "/run/podprep-home" }}
    - --keep-home=/run/podprep-home
    {{- range concat (.volumeMounts | default list) .settings.sources }}
    - {{ print "--keep-home=" .mountPath | quote }}
    {{- end }}
    {{- range .settings.seed }}
    - {{ print "--keep-home=" (include "podprep.internal.path" (list $.root .path)) | quote }}
    {{- end }}
    {{- end }}
  {{- /* To tell whether the app can write its home, it needs the same view of the image. */}}
  {{- $context := include "podprep.internal.securityContext" . | fromYaml }}
  {{- $isReadOnly := (.securityContext | default dict).readOnlyRootFilesystem | default false }}
  securityContext: {{- set $context "readOnlyRootFilesystem" $isReadOnly | toYaml | nindent 4 }}
  resources: {{- toYaml .settings.resources | nindent 4 }}
  volumeMounts:
    - {name: podprep-bin, mountPath: /.podprep/bin, readOnly: true}
    - {name: podprep-accounts, mountPath: /.podprep/accounts}
    - {name: podprep-home, mountPath: {{ quote $home }}}
{{- end }}

{{/* If the spec states no uid, only the app's image knows whose the copies must be. */}}
{{- define "podprep.internal.stage" -}}
{{- $settings := .settings -}}
{{- $hasOwnImage := and (not (empty $settings.uid)) (empty $settings.owner) -}}
{{- $binary := $hasOwnImage | ternary "/podprep" "/.podprep/bin/podprep" -}}
{{- $context := include "podprep.internal.securityContext" . | fromYaml -}}
{{- if $settings.owner -}}
  {{- $_ := set $context "runAsUser" 0 -}}
  {{- $_ := set $context.capabilities "add" (list "CHOWN" "SETUID") -}}
{{- end -}}
- name: podprep
  {{- if $hasOwnImage }}
  {{- include "podprep.internal.ownImage" . | nindent 2 }}
  {{- else }}
  {{- include "podprep.internal.appImage" . | nindent 2 }}
  {{- end }}
  command:
    - {{ $binary }}
    - prepare
    - --no-env
    {{- include "podprep.internal.plan" $settings | nindent 4 }}
  {{- /* With a reload signal the wrapper watches, since only it can signal the app. */}}
  {{- if and $settings.watch (not $settings.reloadSignal) }}
    - --watch
  restartPolicy: Always
  startupProbe:
    exec:
      command:
        - {{ $binary }}
        - check
        - --no-env
        {{- include "podprep.internal.plan" $settings | nindent 8 }}
        - --watch
    periodSeconds: 1
    timeoutSeconds: 10
    failureThreshold: 60
  {{- end }}
  securityContext: {{- toYaml $context | nindent 4 }}
  resources: {{- toYaml .settings.resources | nindent 4 }}
  volumeMounts:
    {{- if not $hasOwnImage }}
    - {name: podprep-bin, mountPath: /.podprep/bin, readOnly: true}
    {{- end }}
    {{- include "podprep.internal.stagingMounts" $settings | nindent 4 }}
{{- end }}

{{/* The options that `prepare`, `check` and a watching wrapper share. It takes the settings. */}}
{{- define "podprep.internal.plan" -}}
{{- $plan := list -}}
{{- with .owner }}{{ $plan = list (print "--owner=" .) }}{{ end -}}
{{- range $index, $source := .sources -}}
  {{- $copies := print "/.podprep/staged/" $index -}}
  {{- $dirMode := include "podprep.internal.dirMode" $source.mode -}}
  {{- $options := prepend $source.options (print "mode=" $source.mode) -}}
  {{- $options = append $options (print "dir-mode=" $dirMode) -}}
  {{- /* Else the kubelet would make an absent Secret's directory, as root's and open to all. */ -}}
  {{- $plan = append $plan (printf "--mkdir=%s:mode=%s" $copies $dirMode) -}}
  {{- /* A single file is named as the source, so that a missing key fails here and says so. */ -}}
  {{- $from := printf "/.podprep/source/%d/%s" $index $source.subPath | trimSuffix "/" -}}
  {{- $plan = append $plan (printf "--copy=%s:%s:%s" $from $copies (join "," $options)) -}}
{{- end -}}
{{- range $index, $option := $plan -}}
  {{- if $index }}{{ "\n" }}{{ end }}- {{ quote $option -}}
{{- end -}}
{{- end }}

{{/* It takes the settings. */}}
{{- define "podprep.internal.stagingMounts" -}}
- {name: podprep-staged, mountPath: /.podprep/staged}
{{- range $index, $_ := .sources }}
- {name: podprep-source-{{ $index }}, mountPath: /.podprep/source/{{ $index }}, readOnly: true}
{{- end }}
{{- end }}

{{- define "podprep.internal.ownImage" -}}
image: {{ include "podprep.internal.imageName" (list .root .settings.image) | quote }}
imagePullPolicy: {{ .settings.imagePullPolicy }}
{{- end }}

{{/* The image's WORKDIR may be closed to the uid that the pod states. */}}
{{- define "podprep.internal.appImage" -}}
image: {{ required "podprep: pass the app's image to the templates as \"image\"" .image | quote }}
imagePullPolicy: {{ .imagePullPolicy | default .settings.imagePullPolicy }}
workingDir: /
{{- end }}

{{- define "podprep.internal.confinement" -}}
securityContext: {{- include "podprep.internal.securityContext" . | nindent 2 }}
resources: {{- toYaml .settings.resources | nindent 2 }}
{{- end }}

{{/*
The app's identity, but none of its privileges. The app container's seccomp profile is not copied,
since one that is cut to the app's system calls may lack podprep's. The pod's is inherited.
*/}}
{{- define "podprep.internal.securityContext" -}}
{{- $app := .securityContext | default dict -}}
{{- $context := pick $app
      "runAsUser" "runAsGroup" "runAsNonRoot" "seLinuxOptions" "appArmorProfile" -}}
{{- if or $app.seccompProfile (not (.podSecurityContext | default dict).seccompProfile) -}}
  {{- $_ := set $context "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- end -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- with $context }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}
