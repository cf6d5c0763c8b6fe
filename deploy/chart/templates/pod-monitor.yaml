{{- /* An upgrade with --reuse-values from a chart that had no podMonitor leaves it unset. */}}
{{- if (.Values.podMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "relay.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "relay.labels" . | fromYaml) (.Values.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "relay.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      relabelings:
        - action: replace
          targetLabel: cluster
          replacement: {{ .Values.cluster.id | quote }}
{{- end }}
