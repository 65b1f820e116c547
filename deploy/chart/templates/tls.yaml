{{- if and .Values.tls.enabled (not (or .Values.tls.serverSecret (include "fedsiege.sweep" .))) }}
{{- /* An upgrade keeps the certificate that running pods trust. The authority's key is not kept. */}}
{{- $old := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-tls") }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "fedsiege.metadata" (list . "tls") | nindent 2 }}
type: kubernetes.io/tls
{{- if $old }}
data: {{ toJson $old.data }}
{{- else }}
{{- $name := print .Release.Name "-server" }}
{{- $authority := genCAWithKey (print .Release.Name "-authority") 3650 (genPrivateKey "ecdsa") }}
{{- $server := genSignedCertWithKey $name nil (list $name) 3650 $authority (genPrivateKey "ecdsa") }}
data:
  ca.crt: {{ b64enc $authority.Cert | quote }}
  tls.crt: {{ b64enc $server.Cert | quote }}
  tls.key: {{ b64enc $server.Key | quote }}
{{- end }}
{{- end }}
