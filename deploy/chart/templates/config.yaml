{{- if or .Values.experiment .Values.sweep.file }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fedsiege.metadata" (list . "config") | nindent 2 }}
immutable: true # a resumed run must find the experiment that it began with
data:
  {{- with .Values.experiment }}
  experiment.yaml: {{ toJson . }}
  {{- end }}
  {{- with .Values.sweep.file }}
  sweep.yaml: {{ toJson . }}
  {{- end }}
{{- end }}
