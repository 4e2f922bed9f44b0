{{- define "sandlot.labels" -}}
app.kubernetes.io/name: sandlot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sandlot.metadata" -}}
name: {{ .Release.Name | quote }}
labels: {{- include "sandlot.labels" . | nindent 2 }}
{{- end }}

{{- define "sandlot.sandboxes" -}}
{{ .Values.sandboxes.namespace | default (printf "%s-sandboxes" .Release.Name) | quote }}
{{- end }}
