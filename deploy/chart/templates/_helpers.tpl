{{- define "relay.name" -}}
{{ trimSuffix "-relay" .Release.Name }}-relay
{{- end }}

{{/* For roles and bindings, which lie outside the release's namespace and must not clash with another's. */}}
{{- define "relay.roleName" -}}
{{ include "relay.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "relay.labels" -}}
app.kubernetes.io/name: outrigger-relay
app.kubernetes.io/instance: {{ include "relay.name" . | quote }}
{{- end }}

{{- define "relay.metadata" -}}
name: {{ include "relay.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "relay.labels" . | nindent 2 }}
{{- end }}

{{/* Takes a map from "group resource" to verbs. */}}
{{- define "relay.rules" -}}
{{- range $id, $verbs := . }}
- apiGroups: [{{ first (splitList " " $id) | quote }}]
  resources: [{{ last (splitList " " $id) | quote }}]
  verbs: {{ $verbs | uniq | sortAlpha | toJson }}
{{- end }}
{{- end }}

{{- define "relay.subjects" -}}
- kind: ServiceAccount
  name: {{ include "relay.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
