{{- if .Values.monitoring.prometheusRule }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stowage
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
