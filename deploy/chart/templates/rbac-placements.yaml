{{- /* Gives the same objects as accountObjects in src/cli/manifests/objects.ts. */}}
{{- $given := .Values.placements | default dict }}
{{- if and .Values.rbac.create $given.acceptFrom }}
{{- $verbs := ternary (list "get" "list" "watch") (list "create" "delete" "get" "list" "patch" "watch") .Values.readOnly }}
{{- $rules := list }}
{{- range $given.kinds }}
  {{- $parts := splitList "." . }}
  {{- $all := eq . "*" }}
  {{- $group := ternary "*" (rest $parts | join ".") $all }}
  {{- $allowed := ternary (list "*") $verbs (and $all (not $.Values.readOnly)) }}
  {{- $rules = append $rules (dict "apiGroups" (list $group) "resources" (list (first $parts)) "verbs" $allowed) }}
{{- end }}
{{- $roles := list }}
{{- range .Values.namespaces | default (list "") }}
  {{- $roles = append $roles (dict "suffix" "placements" "namespace" . "rules" $rules) }}
{{- end }}
{{- $records := $given.namespace | default (first (.Values.namespaces | default (list "default"))) }}
{{- $recordRules := list (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" $verbs) }}
{{- range append $roles (dict "suffix" "placement-records" "namespace" $records "rules" $recordRules) }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s:%s" (include "relay.roleName" $) .suffix }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "relay.labels" $ | nindent 4 }}
rules: {{ toJson .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "relay.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects: {{- include "relay.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
