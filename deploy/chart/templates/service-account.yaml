apiVersion: v1
kind: ServiceAccount
metadata: {{- include "relay.metadata" . | nindent 2 }}
