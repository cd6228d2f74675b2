{{- if .Values.installation.enabled }}
{{- $images := dict "version" (include "stowage.version" .) "registry" .Values.registry "imagePullSecrets" .Values.imagePullSecrets }}
apiVersion: stowage.dev/v1alpha1
kind: Installation
metadata:
  name: stowage
  namespace: {{ quote .Release.Namespace }}
spec:
  {{- merge (deepCopy .Values.installation.spec) $images | toYaml | nindent 2 }}
{{- end }}
