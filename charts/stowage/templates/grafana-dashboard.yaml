{{- if .Values.monitoring.grafanaDashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: stowage-grafana-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (deepCopy .Values.monitoring.labels) (dict "grafana_dashboard" "1") | toJson }}
data:
  stowage.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
