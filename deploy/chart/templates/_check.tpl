{{- define "relay.check" }}
{{- /* An unknown value may be a limit that the cluster's owner relies on, so none is ignored. */}}
{{- $unknown := keys (omit .Values "global" "generated" "rbac" "podMonitor" "image" "replicas" "resources" "extraEnv"
  "podAnnotations" "podLabels" "nodeSelector" "tolerations" "affinity" "priorityClassName") }}
{{- range keys (omit .Values.rbac "create") }}{{ $unknown = append $unknown (print "rbac." .) }}{{ end }}
{{- range keys (omit .Values.image "pullSecrets") }}{{ $unknown = append $unknown (print "image." .) }}{{ end }}
{{- $flags := dict
  "worker" "--url, --relay-header, --headers-secret, --ca-config-map, --proxy, --proxy-bypass"
  "cluster" "--cluster, --secret, --kubeconfig-secret"
  "image.node" "--node-image"
  "image.repository" "--image"
  "image.tag" "--image"
  "controllers" "--controller"
  "namespaces" "--watch-namespace"
  "readOnly" "--read-only"
  "audit" "--audit"
  "allowQueries" "--allow-queries"
  "allowOrigins" "--allow-origin"
  "placements" "--accept-placements-from, --placement-kind, --placement-namespace"
  "rbac.grants" "--operator or --url" }}
{{- if $unknown }}
  {{- $lines := list "the chart does not have these values:" }}
  {{- range sortAlpha $unknown }}
    {{- $lines = append $lines (printf "  %s: %s" . (hasKey $flags . | ternary (print "use " (get $flags .)) "check its spelling")) }}
  {{- end }}
  {{- $lines = append $lines "Give the flags to `outrigger manifests --helm-values`, and pass what it prints with -f. Remove the values, and do not reuse those of an earlier release." }}
  {{- fail (join "\n" $lines) }}
{{- end }}

{{- $generated := .Values.generated | default dict }}
{{- if not $generated.objects }}
  {{- fail "pass the file that `outrigger manifests --cluster ID --helm-values` prints, with -f" }}
{{- else if ne $generated.version .Chart.AppVersion }}
  {{- fail (printf "the values are from Outrigger %s, and the chart is from %s: run `outrigger manifests --helm-values` of that version, with the same flags as before" $generated.version .Chart.AppVersion) }}
{{- else if or (ne $generated.release .Release.Name) (ne $generated.namespace .Release.Namespace) }}
  {{- fail (printf "the values are for the release %s in the namespace %s: install them as that, or make them again with --helm-release %s --namespace %s" $generated.release $generated.namespace .Release.Name .Release.Namespace) }}
{{- end }}
{{- end }}
