{{- if and .Values.serviceMonitor.enabled (not (include "fedsiege.sweep" .)) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}-server
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "fedsiege.release" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "fedsiege.labels" (list . "server") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings: # one series for the run, whichever pod serves it
        - {targetLabel: instance, replacement: "{{ .Release.Namespace }}/{{ .Release.Name }}"}
        - {action: labeldrop, regex: pod}
{{- end }}
