{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fedsiege.metadata" (list . "closed") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fedsiege.release" . | nindent 6 }}
  policyTypes: [Ingress]
{{- if not (include "fedsiege.sweep" .) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fedsiege.metadata" (list . "server") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fedsiege.labels" (list . "server") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 50051}]
      from:
        - podSelector:
            matchLabels:
              {{- include "fedsiege.labels" (list . "clients") | nindent 14 }}
    - ports: [{port: 50052}] # probes, from a node whose address is not known here
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: 9464}]
      from: {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fedsiege.metadata" (list . "clients") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fedsiege.labels" (list . "clients") | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 50051}]
      to:
        - podSelector:
            matchLabels:
              {{- include "fedsiege.labels" (list . "server") | nindent 14 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
{{- end }}
