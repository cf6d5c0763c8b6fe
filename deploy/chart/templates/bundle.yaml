{{- /* Gives the same object as src/cli/manifests/objects.ts. */}}
{{- if not .Values.image.repository }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "relay.bundleName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "relay.labels" . | nindent 4 }}
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true
immutable: true
data:
  start.mjs: {{ .Files.Get "files/start.mjs" | toJson }}
binaryData:
  relay.mjs.br: {{ .Files.Get "files/relay.mjs.br" | b64enc }}
{{- end }}
