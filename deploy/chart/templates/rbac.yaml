{{- /* Gives the same rules as relayRules in src/protocol/rbac.ts. */}}
{{- if .Values.rbac.create }}
{{- $grants := .Values.rbac.grants | default (.Files.Get "grants.yaml" | fromYaml).rbac.grants }}
{{- $cluster := dict }}
{{- $namespaced := dict }}
{{- range $name := .Values.controllers | default (keys $grants) }}
  {{- if not (hasKey $grants $name) }}
    {{- fail (printf "no permissions are known for the controller %q, only for %s. For your own operator, pass the file that `outrigger manifests --helm-values` prints" $name (keys $grants | sortAlpha | join ", ")) }}
  {{- end }}
  {{- range $grant := get $grants $name }}
    {{- $verbs := $grant.verbs }}
    {{- if or $.Values.readOnly (and $.Values.namespaces $grant.clusterScoped) }}
      {{- $verbs = list }}
      {{- range list "get" "list" "watch" }}
        {{- if or (has . $grant.verbs) (has "*" $grant.verbs) }}{{ $verbs = append $verbs . }}{{ end }}
      {{- end }}
    {{- end }}
    {{- if $verbs }}
      {{- $rules := $cluster }}
      {{- if and $.Values.namespaces (not $grant.clusterScoped) }}{{ $rules = $namespaced }}{{ end }}
      {{- $id := printf "%s %s" $grant.group $grant.resource }}
      {{- $_ := set $rules $id (concat (get $rules $id | default list) $verbs) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "relay.roleName" . | quote }}
  labels: {{- include "relay.labels" . | nindent 4 }}
rules:
  {{- /* Its uid identifies the cluster. */}}
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  {{- /* Only its CRD tells a kind that was deleted from one that is not served for a while. */}}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  {{- include "relay.rules" $cluster | indent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "relay.roleName" . | quote }}
  labels: {{- include "relay.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "relay.roleName" . | quote }}
subjects: {{- include "relay.subjects" . | nindent 2 }}
{{- range $namespace := .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "relay.roleName" $ | quote }}
  namespace: {{ quote $namespace }}
  labels: {{- include "relay.labels" $ | nindent 4 }}
rules: {{- include "relay.rules" $namespaced | default "[]" | indent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "relay.roleName" $ | quote }}
  namespace: {{ quote $namespace }}
  labels: {{- include "relay.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "relay.roleName" $ | quote }}
subjects: {{- include "relay.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
