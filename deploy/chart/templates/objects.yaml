{{- /* Places the objects of src/cli/manifests/objects.ts, and adds what values.yaml says of the Pods. */}}
{{- include "relay.check" . }}
{{- $values := .Values }}
{{- range $object := deepCopy $values.generated.objects }}

{{- if eq .kind "Deployment" }}
  {{- $_ := set .spec "replicas" $values.replicas }}
  {{- $pod := .spec.template }}
  {{- $_ = merge $pod.metadata.labels $values.podLabels }}
  {{- with $values.podAnnotations }}{{ $_ = set $pod.metadata "annotations" . }}{{ end }}
  {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- with $value }}{{ $_ = set $pod.spec $field . }}{{ end }}
  {{- end }}
  {{- range $values.image.pullSecrets }}
    {{- $_ = set $pod.spec "imagePullSecrets" (append ($pod.spec.imagePullSecrets | default list) (dict "name" .) | uniq) }}
  {{- end }}
  {{- $container := first $pod.spec.containers }}
  {{- $_ = set $container "resources" $values.resources }}
  {{- with $values.extraEnv }}{{ $_ = set $container "env" (concat ($container.env | default list) .) }}{{ end }}

{{- else if eq .kind "ConfigMap" }}
  {{- /* The values leave out the relay's bundle, since the Secret of a release has no room for a third copy. */}}
  {{- $start := $.Files.Get "files/start.mjs" }}
  {{- $bundle := $.Files.Get "files/relay.mjs.br" | b64enc }}
  {{- if not (hasSuffix (print $start $bundle | sha256sum | trunc 10) .metadata.name) }}
    {{- fail "this copy of the chart does not hold the relay that the values were made for: run `outrigger manifests --helm-values` from the same copy of Outrigger. In a checkout, also run `node scripts/pack-relay.ts`" }}
  {{- end }}
  {{- $_ := set . "data" (dict "start.mjs" $start) }}
  {{- $_ = set . "binaryData" (dict "relay.mjs.br" $bundle) }}
{{- end }}

{{- if or $values.rbac.create (not (hasPrefix "rbac." .apiVersion)) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
