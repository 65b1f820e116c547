{{- if not (include "fedsiege.sweep" .) }}
{{- $role := list . "server" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fedsiege.metadata" $role | nindent 2 }}
spec:
  backoffLimit: {{ int .Values.server.retries }}
  podReplacementPolicy: Failed # never two servers on one run directory
  {{- include "fedsiege.failurePolicy" "FailJob" | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "fedsiege.labels" $role | nindent 8 }}
    spec:
      {{- include "fedsiege.pod" . | nindent 6 }}
      {{- include "fedsiege.placement" $role | trim | nindent 6 }}
      {{- include "fedsiege.volumes" $role | nindent 6 }}
      containers:
        - name: server
          {{- include "fedsiege.container" $role | nindent 10 }}
          args:
            - server
            - {{ empty .Values.experiment | ternary .Values.preset "/config/experiment.yaml" | quote }}
            - clients.processes={{ mul .Values.clients.pods .Values.clients.processes }}
            - clients.join_timeout={{ int .Values.waitSeconds }}
            {{- if int .Values.server.gpus }}
            - device=cuda # an image without CUDA is then an error, not a slow run
            {{- end }}
            {{- include "fedsiege.overrides" . | trim | nindent 12 }}
            - --out=/work/runs/{{ .Release.Name }}
            - --resume
            - --listen=0.0.0.0:50051
            - --health=0.0.0.0:50052
            - --metrics=0.0.0.0:9464
            - --token-file=/secrets/token
            {{- if include "fedsiege.serverSecret" . }}
            - --tls-cert=/secrets/tls.crt
            - --tls-key=/secrets/tls.key
            {{- end }}
            {{- if .Values.tls.clientSecret }}
            - --tls-ca=/secrets/ca.crt
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          startupProbe: # an hour, since a data set may have to be downloaded first
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1800
          readinessProbe:
            grpc: {port: 50052}
            timeoutSeconds: 10
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 10
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fedsiege.metadata" $role | nindent 2 }}
spec:
  selector:
    {{- include "fedsiege.labels" $role | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
{{- end }}
