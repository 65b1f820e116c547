{{- if not (include "fedsiege.sweep" .) }}
{{- $role := list . "clients" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fedsiege.metadata" $role | nindent 2 }}
spec:
  completionMode: Indexed
  completions: {{ int .Values.clients.pods }}
  parallelism: {{ int .Values.clients.pods }}
  # A pod succeeds only when the server says that the run is over. Pods that missed the news,
  # being pending or restarting, are ended with it.
  successPolicy:
    rules: [{succeededCount: 1}]
  backoffLimitPerIndex: {{ int .Values.clients.retries }}
  podReplacementPolicy: Failed # never two holders of one id
  {{- include "fedsiege.failurePolicy" "FailIndex" | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "fedsiege.labels" $role | nindent 8 }}
    spec:
      {{- include "fedsiege.pod" . | nindent 6 }}
      {{- include "fedsiege.placement" $role | trim | nindent 6 }}
      {{- include "fedsiege.volumes" $role | nindent 6 }}
      terminationGracePeriodSeconds: 5 # a client has nothing to save
      containers:
        - name: clients
          {{- include "fedsiege.container" $role | nindent 10 }}
          args:
            - client
            - --server={{ .Release.Name }}-server:50051
            - --id=$(JOB_COMPLETION_INDEX)
            - --processes={{ int .Values.clients.processes }}
            - --device={{ if int .Values.clients.gpus }}cuda{{ else }}cpu{{ end }}
            - --wait={{ int .Values.waitSeconds }}
            - --token-file=/secrets/token
            {{- if include "fedsiege.serverSecret" . }}
            - --tls-ca=/secrets/ca.crt
            {{- end }}
            {{- if .Values.tls.clientSecret }}
            - --tls-cert=/secrets/tls.crt
            - --tls-key=/secrets/tls.key
            {{- end }}
{{- end }}
