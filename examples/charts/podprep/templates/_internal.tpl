{{/* Parts of the templates in _podprep.tpl. They may change in any release. */}}

{{/* Not empty when the spec states no uid, so that only the app's image knows whose the copies must be. */}}
{{- define "podprep.internal.borrowsAppImage" -}}
{{- $ofContainer := (.securityContext | default dict).runAsUser -}}
{{- $ofPod := (.podSecurityContext | default dict).runAsUser -}}
{{- /* By kind, since 0 is a uid too. */ -}}
{{- if and (kindIs "invalid" $ofContainer) (kindIs "invalid" $ofPod) }}true{{ end -}}
{{- end }}

{{/* Not empty when the binary has to run in the app's image. */}}
{{- define "podprep.internal.installs" -}}
{{- $values := .root.Values.podprep -}}
{{- if or $values.wrapper (and $values.secrets (include "podprep.internal.borrowsAppImage" .)) }}true{{ end -}}
{{- end }}

{{- define "podprep.internal.ownImage" -}}
{{- $values := .root.Values.podprep -}}
image: {{ required "podprep.image: set it to where you pushed podprep's image" $values.image | quote }}
imagePullPolicy: {{ $values.imagePullPolicy }}
{{- end }}

{{/* The app's identity and profiles, but none of its privileges. */}}
{{- define "podprep.internal.confinement" -}}
{{- $context := pick (.securityContext | default dict)
      "runAsUser" "runAsGroup" "runAsNonRoot" "seLinuxOptions" "seccompProfile" "appArmorProfile" -}}
{{- if not (or $context.seccompProfile (.podSecurityContext | default dict).seccompProfile) -}}
{{- $_ := set $context "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- end -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  {{- with $context }}{{ toYaml . | nindent 2 }}{{ end }}
resources:
  {{- toYaml .root.Values.podprep.resources | nindent 2 }}
{{- end }}

{{/* The options that `prepare` and `check` share. */}}
{{- define "podprep.internal.plan" -}}
- --no-env
{{- range $index, $secret := .root.Values.podprep.secrets }}
{{- $mode := hasKey $secret "mode" | ternary $secret.mode "0400" | include "podprep.internal.mode" }}
{{- $options := prepend ($secret.options | default list) (print "mode=" $mode) }}
{{- /* Else the kubelet would make the directory of an absent Secret, as root's and open to all. */ -}}
{{- if has "optional" $options }}
- --mkdir=/.podprep/staged/{{ $index }}
{{- end }}
- {{ printf "--copy=/.podprep/source/%d:/.podprep/staged/%d:%s" $index $index (join "," $options) | quote }}
{{- end }}
{{- end }}

{{/*
A mode in octal. YAML has turned an unquoted 0400 into 256 by now, and 400 may have been written as 400 or as 0620,
so a number is accepted only where it is one of the usual modes.
*/}}
{{- define "podprep.internal.mode" -}}
{{- $usual := list "0400" "0440" "0444" "0500" "0550" "0555" "0600" "0640" "0644" "0660" "0700" "0750" "0755" -}}
{{- if kindIs "string" . -}}
{{- . -}}
{{- else if has (printf "%04o" (int .)) $usual -}}
{{- printf "%04o" (int .) -}}
{{- else -}}
{{- $cure := "quote it with a leading zero, as in \"0400\"" -}}
{{- fail (printf "podprep.secrets: the number %d is ambiguous as a mode; %s" (int .) $cure) -}}
{{- end -}}
{{- end }}
