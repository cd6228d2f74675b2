{{- if .Values.installation.enabled }}
{{- if eq .Release.Namespace "default" }}
{{- fail "Stowage's namespace admits privileged pods, and whoever may create pods there is an administrator; give --namespace stowage-system --create-namespace" }}
{{- end }}
{{- $images := dict "version" (include "stowage.version" .) "registry" .Values.registry "imagePullSecrets" .Values.imagePullSecrets }}
apiVersion: stowage.dev/v1alpha1
kind: Installation
metadata:
  name: stowage
  namespace: {{ quote .Release.Namespace }}
spec:
  {{- merge (deepCopy .Values.installation.spec) $images | toYaml | nindent 2 }}
{{- end }}
