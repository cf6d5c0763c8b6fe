{{- /* CRDs, and the objects whose fields others fill in. */}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: orders.shop.example.com
  labels: {{- include "shop.labels" . | nindent 4 }}
spec:
  group: shop.example.com
  names: { kind: Order, plural: orders }
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, description: "An order of shop {{ .Chart.Version }}" }
---
apiVersion: shop.example.com/v1
kind: Shelf
metadata: { name: front }
spec:
  {{- if include "shop.first" . }}
  height: 5
  {{- end }}
  label: {{ .Values.colour }}
---
# Nothing serves this webhook, so it guards a kind of which the chart has no object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: shop
  labels: {{- include "shop.labels" . | nindent 4 }}
webhooks:
  - name: orders.shop.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      caBundle: Cg==
      service: { namespace: {{ .Release.Namespace }}, name: shop }
    rules:
      - { apiGroups: [shop.example.com], apiVersions: [v1], resources: [orders], operations: [CREATE] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop
  labels: {{- include "shop.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: { shop.example.com/aggregate: "true" }
rules: []
---
# It is kept because, if both roles go at once, the aggregation controller sometimes makes the one above again.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop-orders
  labels: { shop.example.com/aggregate: "true" }
rules:
  - { apiGroups: [shop.example.com], resources: [orders], verbs: [get, list] }
