{{/* The templates that take a role are called with (list $ "server"). */}}

{{- define "fedsiege.release" -}}
app.kubernetes.io/name: fedsiege
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The argument of `fedsiege sweep`, or nothing if the release is one run. */}}
{{- define "fedsiege.sweep" -}}
{{ empty .Values.sweep.file | ternary .Values.sweep.name "/config/sweep.yaml" }}
{{- end }}

{{- define "fedsiege.labels" -}}
{{ include "fedsiege.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "fedsiege.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "fedsiege.labels" . | nindent 2 }}
{{- end }}

{{/*
An eviction or a SIGTERM is no failure. Exit status 2 is bad input, which no retry mends: the
argument says what it ends.
*/}}
{{- define "fedsiege.failurePolicy" -}}
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    - action: Ignore
      onExitCodes: {operator: In, values: [143]}
    - action: {{ . }}
      onExitCodes: {operator: In, values: [2]}
{{- end }}

{{/* What every pod has, so that the restricted Pod Security level admits it. */}}
{{- define "fedsiege.pod" -}}
restartPolicy: Never
serviceAccountName: {{ .Values.serviceAccount.name | default (print .Release.Name "-pods") | quote }}
automountServiceAccountToken: false
enableServiceLinks: false # a Service named fedsiege-* would set FEDSIEGE_* variables
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with .Values.user }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
{{- end }}

{{- define "fedsiege.image" -}}
image: {{ print .Values.image.repository ":" .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "fedsiege.placement" -}}
{{- $root := first . }}
{{- $role := get $root.Values (last .) }}
{{- $tolerations := $role.tolerations }}
{{- if int $role.gpus }}
{{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- with $root.Values.runtimeClassName }}
runtimeClassName: {{ quote . }}
{{- end }}
{{- end }}
tolerations: {{ toJson $tolerations }}
nodeSelector: {{ toJson $role.nodeSelector }}
{{- $affinity := deepCopy $role.affinity }}
{{- if $role.exclusive }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $busy := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (list "server" "clients" "sweep") }}
{{- $others := dict "matchLabels" (dict "app.kubernetes.io/name" "fedsiege") "matchExpressions" (list $busy) }}
{{- $terms := append (dig "podAntiAffinity" $required list $affinity) (dict "labelSelector" $others "topologyKey" "kubernetes.io/hostname") }}
{{- $affinity = mergeOverwrite $affinity (dict "podAntiAffinity" (dict $required $terms)) }}
{{- end }}
affinity: {{ toJson $affinity }}
{{- with $role.spread }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: {{ quote .topologyKey }}
    whenUnsatisfiable: {{ .whenUnsatisfiable }}
    nodeTaintsPolicy: Honor
    labelSelector:
      matchLabels:
        {{- include "fedsiege.release" $root | nindent 8 }}
{{- end }}
{{- end }}

{{- define "fedsiege.container" -}}
{{- $root := first . }}
{{- $role := get $root.Values (last .) }}
{{- $resources := deepCopy $role.resources }}
{{- with int $role.gpus }}
{{- $gpus := dict "nvidia.com/gpu" . }}
{{- $resources = mergeOverwrite $resources (dict "requests" $gpus "limits" $gpus) }}
{{- end }}
{{- include "fedsiege.image" $root }}
resources: {{ toJson $resources }}
env:
  - {name: FEDSIEGE_CACHE, value: {{ eq (last .) "clients" | ternary "/tmp/cache" "/work/cache" }}}
  {{- with $root.Values.plugins.files }}
  - {name: FEDSIEGE_PLUGIN, value: {{ print "/plugins/" (join ":/plugins/" .) | quote }}}
  {{- end }}
  {{- range $role.env }}
  - {{ toJson . }}
  {{- end }}
volumeMounts:
  {{- range $name, $_ := include "fedsiege.sources" . | fromYaml }}
  - name: {{ $name }}
    mountPath: /{{ $name }}
    readOnly: {{ not (has $name (list "tmp" "work")) }}
  {{- end }}
{{- end }}

{{- define "fedsiege.volumes" -}}
volumes:
  {{- range $name, $source := include "fedsiege.sources" . | fromYaml }}
  - {{ set $source "name" $name | toJson }}
  {{- end }}
{{- end }}

{{- define "fedsiege.claim" -}}
{{ .Values.storage.existingClaim | default (print .Release.Name "-runs") | quote }}
{{- end }}

{{/* The Secret with the server's certificate, or nothing if TLS is off. */}}
{{- define "fedsiege.serverSecret" -}}
{{ .Values.tls.serverSecret | default (empty .Values.tls.enabled | ternary "" (print .Release.Name "-tls")) }}
{{- end }}

{{/* A role's volume sources by name. Each is mounted at /NAME. */}}
{{- define "fedsiege.sources" -}}
{{- $root := first . }}
{{- $role := last . }}
{{- $values := $root.Values }}
tmp: {emptyDir: {}}
{{- with $values.plugins.volume }}
plugins: {{ toJson . }}
{{- end }}
{{- if ne $role "clients" }}
work: {persistentVolumeClaim: {claimName: {{ include "fedsiege.claim" $root }}}}
{{- if or $values.experiment $values.sweep.file }}
config: {configMap: {name: {{ $root.Release.Name }}-config}}
{{- end }}
{{- with $values.data.volume }}
data: {{ toJson . }}
{{- end }}
{{- end }}
{{- if ne $role "sweep" }}
secrets:
  projected:
    defaultMode: 288 # 0440
    sources:
      - secret:
          name: {{ $values.token.existingSecret | default (print $root.Release.Name "-token") | quote }}
          items: [{key: token, path: token}]
      {{- $serverSecret := include "fedsiege.serverSecret" $root }}
      {{- with $serverSecret }}
      - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
      {{- end }}
      {{- with eq $role "server" | ternary $serverSecret $values.tls.clientSecret }}
      - secret:
          name: {{ quote . }}
          items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
      {{- end }}
{{- end }}
{{- end }}

{{/* Kubernetes would expand $(NAME) in an argument. */}}
{{- define "fedsiege.overrides" -}}
{{- range .Values.overrides }}
- {{ replace "$" "$$" . | toJson }}
{{- end }}
{{- end }}
