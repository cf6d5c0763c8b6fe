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

{{/* Named for its content, so that another version of the relay rolls the Pods. */}}
{{- define "relay.bundleName" -}}
{{- $bundle := .Files.Get "files/relay.mjs.br" | b64enc }}
{{- if not $bundle }}{{ fail "this copy of the chart has no relay in it: run `node scripts/pack-relay.ts` in the checkout, or set image.repository" }}{{ end }}
{{- include "relay.name" . }}-{{ print (.Files.Get "files/start.mjs") $bundle | sha256sum | trunc 10 }}
{{- end }}
