{{- /* Mistakes that span several values, which the schema could not explain. */}}
{{- if and .Values.tls.clientSecret (not .Values.tls.serverSecret) }}
{{- fail "tls.clientSecret needs tls.serverSecret, whose ca.crt is the authority that signed it." }}
{{- end }}
{{- if and .Values.tls.serverSecret (eq (toString .Values.tls.enabled) "false") }}
{{- fail "tls.serverSecret is set, and tls.enabled is false. Remove one." }}
{{- end }}
{{- if and .Values.plugins.files (not .Values.plugins.volume) }}
{{- fail "plugins.files names files in plugins.volume, which is not set." }}
{{- end }}
{{- if and .Values.plugins.volume (not .Values.plugins.files) }}
{{- fail "plugins.volume is set, but nothing would be loaded. Name its files in plugins.files." }}
{{- end }}
{{- if and .Values.sweep.file .Values.sweep.name }}
{{- fail "sweep.file and sweep.name are both set, and a release runs one sweep. Keep one." }}
{{- end }}
{{- range empty (include "fedsiege.sweep" .) | ternary .Values.overrides list }}
{{- if hasPrefix "clients.processes=" . }}
{{- fail "overrides sets clients.processes, which is the chart's clients.pods times clients.processes. Set those." }}
{{- end }}
{{- if eq . "clients.population=auto" }}
{{- fail (printf "with clients.population=auto, a pod that starts slowly would be left out. For one client a process, write clients.population=%d." (mul $.Values.clients.pods $.Values.clients.processes)) }}
{{- end }}
{{- end }}
{{- if or (gt (len .Release.Name) 45) (not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name)) }}
{{- fail "the release's name is part of host names. Use a letter, then up to 44 letters, digits or dashes." }}
{{- end }}
