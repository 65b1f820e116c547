{{- if .Values.reader }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "fedsiege.metadata" (list . "reader") | nindent 2 }}
spec:
  {{- include "fedsiege.pod" . | nindent 2 }}
  {{- /* A volume can be tied to the node that wrote it, so go wherever that pod could. */}}
  {{- include "fedsiege.placement" (list . (empty (include "fedsiege.sweep" .) | ternary "server" "sweep")) | trim | nindent 2 }}
  terminationGracePeriodSeconds: 1
  volumes:
    - {name: work, persistentVolumeClaim: {claimName: {{ include "fedsiege.claim" . }}}}
  containers:
    - name: reader
      {{- include "fedsiege.image" . | nindent 6 }}
      command: [sleep, infinity]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
      volumeMounts:
        - {name: work, mountPath: /work, readOnly: true}
{{- end }}
