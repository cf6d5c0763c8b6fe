{{- /* What runs, with the repeated keys and nulls that templates make, and what version 2 drops. */}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels:
    app.kubernetes.io/name: repeated-below
    {{- include "shop.labels" . | nindent 4 }}
  annotations:
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
      annotations: {{ toYaml .Values.podAnnotations }}
    spec:
      nodeSelector: {{ toYaml .Values.nodeSelector }}
      {{- if include "shop.first" . }}
      terminationGracePeriodSeconds: 5
      {{- end }}
      containers:
        - name: shop
          image: shop:{{ .Chart.Version }}
          resources: {{ toYaml .Values.resources }}
          env:
            - { name: COLOUR, value: {{ .Values.colour }} }
            {{- if include "shop.first" . }}
            - { name: LEGACY, value: "true" }
            {{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: shop }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: shop }
  minReplicas: 2
  maxReplicas: 5
---
apiVersion: v1
kind: Service
metadata: { name: shop }
spec:
  type: LoadBalancer
  selector: { app: shop }
  ports:
    - { name: https, port: 443, nodePort: null }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: agent }
spec:
  selector:
    matchLabels: { app: agent }
  template:
    metadata:
      labels: { app: agent }
    spec:
      containers:
        - { name: agent, image: "agent:{{ .Chart.Version }}" }
---
# Helm cannot change a Job's template, so charts put their version in its name.
apiVersion: batch/v1
kind: Job
metadata: { name: seed-{{ substr 0 1 .Chart.Version }} }
spec:
  template:
    spec: {{- include "shop.task" . | nindent 6 }}
---
apiVersion: v1
kind: Secret
metadata:
  name: kept
  annotations: { helm.sh/resource-policy: keep }
stringData: { colour: {{ .Values.colour }} }
{{- if include "shop.first" . }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: dropped }
data: { colour: {{ .Values.colour }} }
{{- end }}
