{{- if not (or .Values.token.existingSecret (include "fedsiege.sweep" .)) }}
{{- /* An upgrade keeps the token that running pods already hold. */}}
{{- $old := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-token") }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "fedsiege.metadata" (list . "token") | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $old | quote }}
{{- end }}
