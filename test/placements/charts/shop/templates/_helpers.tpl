{{- define "shop.first" }}{{ if eq .Chart.Version "1.0.0" }}true{{ end }}{{ end }}

{{- define "shop.labels" -}}
app.kubernetes.io/name: shop
helm.sh/chart: shop-{{ .Chart.Version }}
{{- end }}

{{- define "shop.task" -}}
restartPolicy: Never
containers:
  - { name: task, image: "task:{{ .Chart.Version }}" }
{{- end }}
