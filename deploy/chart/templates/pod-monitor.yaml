{{- range (.Values.generated).objects }}
{{- if and $.Values.podMonitor.enabled (eq .kind "Deployment") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- merge (deepCopy .metadata) (pick $.Values.podMonitor "labels") | toYaml | nindent 2 }}
spec:
  selector: {{- toYaml .spec.selector | nindent 4 }}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      relabelings:
        - action: replace
          targetLabel: cluster
          replacement: {{ quote $.Values.generated.cluster }}
{{- end }}
{{- end }}
