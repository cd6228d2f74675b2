{{- define "stowage.version" -}}
{{ .Values.version | default .Chart.AppVersion }}
{{- end }}
