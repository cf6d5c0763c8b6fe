{{- $events := list "pre-install" "post-install" "pre-upgrade" "post-upgrade" "pre-rollback" "post-rollback" "pre-delete" "post-delete" }}
{{- $access := dict "helm.sh/hook" (join "," $events) "helm.sh/hook-weight" "-10" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: { name: hooks, annotations: {{ $access }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: hooks, annotations: {{ $access }} }
rules:
  - { apiGroups: [""], resources: [secrets], verbs: [get, create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: hooks, annotations: {{ $access }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: hooks }
subjects:
  - { kind: ServiceAccount, name: hooks }
{{- range $events }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ . }}
  annotations:
    helm.sh/hook: {{ . }}
    helm.sh/hook-weight: "2"
    helm.sh/hook-delete-policy: hook-succeeded,hook-failed
spec:
  template:
    spec:
      serviceAccountName: hooks
      {{- include "shop.task" $ | nindent 6 }}
{{- end }}
---
# Its weight puts it last, though it would be first by name, or by weight as text. With no policy, it stays until its
# next run.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  labels: {{- include "shop.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install, pre-upgrade
    helm.sh/hook-weight: "10"
spec:
  template:
    spec: {{- include "shop.task" . | nindent 6 }}
---
# Kubernetes deletes this Job the moment that it has finished.
apiVersion: batch/v1
kind: Job
metadata:
  name: short-lived
  annotations:
    helm.sh/hook: post-install,post-upgrade
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec: {{- include "shop.task" . | nindent 6 }}
---
apiVersion: v1
kind: Pod
metadata:
  name: smoke-test
  annotations:
    helm.sh/hook: test
spec: {{- include "shop.task" . | nindent 2 }}
