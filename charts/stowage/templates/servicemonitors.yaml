{{- if .Values.monitoring.serviceMonitors }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stowage
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [stowage-agent, stowage-autoscaler, stowage-controller, stowage-operator]
  endpoints:
    - port: metrics
      # A series' namespace and pod are those of the workload that it is about.
      honorLabels: true
{{- if .Values.installation.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stowage-scheduler
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stowage-scheduler
  endpoints:
    - port: metrics
      scheme: https
      # The scheduler signs its own certificate at each start, so it cannot be verified.
      # It is therefore not given Prometheus's token, but one that is good for little else.
      tlsConfig:
        insecureSkipVerify: true
      authorization:
        credentials: {name: stowage-metrics-reader, key: token}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stowage-metrics-reader
  namespace: {{ quote .Release.Namespace }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: stowage-metrics-reader
  namespace: {{ quote .Release.Namespace }}
  annotations:
    kubernetes.io/service-account.name: stowage-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-metrics-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-metrics-reader}
subjects:
  - kind: ServiceAccount
    name: stowage-metrics-reader
    namespace: {{ quote .Release.Namespace }}
{{- end }}
{{- end }}
