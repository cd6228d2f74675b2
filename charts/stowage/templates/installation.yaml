{{- /* Without a cluster the lookup is empty, so that a plain `helm template` works. */}}
{{- if and (eq .Release.Namespace "default") (lookup "v1" "Namespace" "" "default") }}
{{- fail "Stowage's namespace admits privileged pods, and whoever may create pods there is an administrator; give --namespace stowage-system --create-namespace" }}
{{- end }}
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
