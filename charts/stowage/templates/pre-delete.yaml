{{- /*
Helm would delete the operator together with the Installation that it has to
remove. Before it creates a hook, though, it deletes the object of that name and
waits until it is gone. So this stand-in gives the operator its time, and holds
an uninstall up while Stowage is in use. Being suspended, it does nothing itself.
*/}}
{{- if .Values.installation.enabled }}
apiVersion: stowage.dev/v1alpha1
kind: Installation
metadata:
  name: stowage
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  version: {{ include "stowage.version" . | quote }}
  suspend: true
{{- end }}
