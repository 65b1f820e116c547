{{- if not .Values.storage.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "fedsiege.metadata" (list . "runs") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.storage.accessMode }}]
  {{- if kindIs "string" .Values.storage.className }}
  storageClassName: {{ quote .Values.storage.className }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.storage.size }}
{{- end }}
