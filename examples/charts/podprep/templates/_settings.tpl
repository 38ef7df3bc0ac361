{{/* From the values to one workload's settings. These templates may change in any release. */}}

{{/*
The settings as JSON, or an empty object if podprep is turned off. Beside the values, it has:

  sources    the Secrets and then the ConfigMaps, checked, with their templates filled in
  uid        the app's, as a string; empty if the spec states none
  installs   whether the binary has to run in the app's image
  wraps      whether the app's command is wrapped
*/}}
{{- define "podprep.internal.settings" -}}
{{- $root := .root -}}
{{- $settings := omit $root.Values.podprep "workloads" -}}
{{- $workloads := $root.Values.podprep.workloads | default dict -}}
{{- range $name, $value := get $workloads (.workload | default "") | default dict -}}
  {{- $_ := set $settings $name $value -}}
{{- end -}}

{{- $sources := list -}}
{{- range concat ($settings.secrets | default list) ($settings.configMaps | default list) -}}
  {{- $sources = append $sources (include "podprep.internal.source" (list $root .) | fromJson) -}}
{{- end -}}

{{- $uid := "" -}}
{{- range list .podSecurityContext .securityContext -}}
  {{- /* By kind, since 0 is a uid too. */ -}}
  {{- $stated := (. | default dict).runAsUser -}}
  {{- if not (kindIs "invalid" $stated) }}{{ $uid = $stated | int64 | toString }}{{ end -}}
{{- end -}}

{{- if and $settings.reloadSignal (not $sources) -}}
  {{- fail "podprep.reloadSignal: there is nothing to watch; add secrets or configMaps" -}}
{{- end -}}
{{- $hasSidecar := and $sources $settings.watch (not $settings.reloadSignal) -}}
{{- $isOld := semverCompare "<1.29-0" $root.Capabilities.KubeVersion.Version -}}
{{- if and $hasSidecar $isOld (ne (toString $settings.enabled) "false") -}}
  {{- $cure := "set podprep.watch=false to copy once" -}}
  {{- fail (print "podprep: a native sidecar needs Kubernetes 1.29; " $cure) -}}
{{- end -}}
{{- $wraps := or $settings.wrapper $settings.reloadSignal | empty | not -}}
{{- $stagesInAppImage := and $sources (or $settings.owner (not $uid)) -}}
{{- $usesAppImage := or $settings.seed $settings.passwd $stagesInAppImage -}}
{{- $installs := or $wraps $usesAppImage | empty | not -}}
{{- $derived := dict "sources" $sources "uid" $uid "wraps" $wraps "installs" $installs -}}
{{- range $name, $value := $derived -}}
  {{- $_ := set $settings $name $value -}}
{{- end -}}
{{- eq (toString $settings.enabled) "false" | ternary dict $settings | toJson -}}
{{- end }}

{{/* One item of secrets or configMaps as JSON. It takes the root context and the item. */}}
{{- define "podprep.internal.source" -}}
{{- $root := first . -}}
{{- $item := last . -}}
{{- $options := $item.options | default list -}}
{{- if and $item.subPath (or (has "optional" $options) (has "atomic" $options)) -}}
  {{- fail "podprep: a subPath needs a plain file that exists; leave out optional and atomic" -}}
{{- end -}}
{{- /* A part that is mounted by subPath has no ..data for its links to lead through. */ -}}
{{- if $item.subPath }}{{ $options = append $options "atomic=false" }}{{ end -}}
{{- dict
      "secretName" (tpl ($item.secretName | default "") $root)
      "configMapName" (tpl ($item.configMapName | default "") $root)
      "mountPath" (include "podprep.internal.path" (list $root $item.mountPath))
      "subPath" (tpl ($item.subPath | default "") $root)
      "mode" (hasKey $item "mode" | ternary $item.mode "0400" | include "podprep.internal.mode")
      "options" $options
    | toJson -}}
{{- end }}

{{/* A path with its template filled in. It takes the root context and the path. */}}
{{- define "podprep.internal.path" -}}
{{- $path := tpl (last .) (first .) -}}
{{- if not (hasPrefix "/" $path) -}}
  {{- fail (printf "podprep: %q gives %q, which is not an absolute path" (last .) $path) -}}
{{- end -}}
{{- $path -}}
{{- end }}

{{/*
A mode in octal. YAML has turned an unquoted 0400 into 256 by now, and 400 may have been written as
400 or as 0620, so a number is accepted only where it is one of the usual modes.
*/}}
{{- define "podprep.internal.mode" -}}
{{- $usual := splitList " " "0400 0440 0444 0500 0550 0555 0600 0640 0644 0660 0700 0750 0755" -}}
{{- if kindIs "string" . -}}
  {{- . -}}
{{- else if has (printf "%04o" (int .)) $usual -}}
  {{- printf "%04o" (int .) -}}
{{- else -}}
  {{- $cure := "quote it with a leading zero, as in \"0400\"" -}}
  {{- fail (printf "podprep: the number %d is ambiguous as a mode; %s" (int .) $cure) -}}
{{- end -}}
{{- end }}

{{/* The mode of a directory that lets in whoever may read files of this mode. */}}
{{- define "podprep.internal.dirMode" -}}
{{- "07" -}}
{{- range trunc -2 . | splitList "" }}{{ ge (int .) 4 | ternary "5" "0" }}{{ end -}}
{{- end }}

{{/* podprep's own image. It takes the root context and the value. */}}
{{- define "podprep.internal.imageName" -}}
{{- $root := first . -}}
{{- $image := last . | required "podprep.image: set it to where you pushed podprep's image" -}}
{{- if kindIs "string" $image -}}
  {{- $image -}}
{{- else -}}
  {{- $registry := ($root.Values.global | default dict).imageRegistry | default $image.registry -}}
  {{- if not (or $image.tag $image.digest) -}}
    {{- fail "podprep.image: give it a tag or a digest" -}}
  {{- end -}}
  {{- with $registry }}{{ trimSuffix "/" . }}/{{ end -}}
  {{- $image.repository -}}
  {{- with $image.tag }}:{{ . }}{{ end -}}
  {{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}
{{- end }}
