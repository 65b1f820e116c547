{{- if include "fedsiege.sweep" . }}
{{- $role := list . "sweep" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fedsiege.metadata" $role | nindent 2 }}
spec:
  completionMode: Indexed
  completions: {{ int .Values.sweep.shards }}
  parallelism: {{ .Values.sweep.parallelism | default .Values.sweep.shards | int }}
  backoffLimitPerIndex: {{ int .Values.sweep.retries }}
  podReplacementPolicy: Failed
  {{- include "fedsiege.failurePolicy" "FailIndex" | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "fedsiege.labels" $role | nindent 8 }}
    spec:
      {{- include "fedsiege.pod" . | nindent 6 }}
      {{- include "fedsiege.placement" $role | trim | nindent 6 }}
      {{- include "fedsiege.volumes" $role | nindent 6 }}
      containers:
        - name: sweep
          {{- include "fedsiege.container" $role | nindent 10 }}
          args:
            - sweep
            - {{ include "fedsiege.sweep" . | quote }}
            {{- include "fedsiege.overrides" . | trim | nindent 12 }}
            - --jobs={{ int .Values.sweep.jobs }}
            {{- with int .Values.sweep.gpus }}
            - --gpus={{ until . | join "," }}
            {{- end }}
            - --out=/work/runs/{{ .Release.Name }}
            - --shard=$(JOB_COMPLETION_INDEX)/{{ int .Values.sweep.shards }}
{{- end }}
