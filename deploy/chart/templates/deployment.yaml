{{- /* Gives the same object as src/cli/manifests/objects.ts. */}}
{{- $worker := .Values.worker }}
{{- $args := list
  (printf "--worker-url=%s" (required "set worker.url to the Worker's address" $worker.url))
  (printf "--cluster=%s" (required "set cluster.id to the id given to `outrigger cluster add`" .Values.cluster.id))
  "--credential-file=/etc/outrigger/credential/credential"
  "--listen=:8080" }}
{{- $key := list (dict "key" "credential" "path" "credential") }}
{{- $volumes := list (dict "name" "credential" "secret" (dict "secretName" .Values.cluster.existingSecret "items" $key)) }}
{{- $certificate := list (dict "key" "ca.crt" "path" "ca.crt") }}
{{- range .Values.controllers }}{{ $args = append $args (printf "--controller=%s" .) }}{{ end }}
{{- range .Values.namespaces }}{{ $args = append $args (printf "--namespace=%s" .) }}{{ end }}
{{- if .Values.readOnly }}{{ $args = append $args "--read-only" }}{{ end }}
{{- if .Values.audit }}{{ $args = append $args "--audit" }}{{ end }}
{{- if .Values.allowQueries }}{{ $args = append $args "--allow-queries" }}{{ end }}
{{- $placements := .Values.placements | default dict }}
{{- if $placements.acceptFrom }}
  {{- if not $placements.kinds }}{{ fail "name what placements may write in placements.kinds, as in {configmaps,deployments.apps}" }}{{ end }}
  {{- $args = append $args (printf "--accept-placements-from=%s" (join "," $placements.acceptFrom)) }}
  {{- if not (has "*" $placements.kinds) }}{{ $args = append $args (printf "--placement-kind=%s" (join "," $placements.kinds)) }}{{ end }}
  {{- with $placements.namespace }}{{ $args = append $args (printf "--placement-namespace=%s" .) }}{{ end }}
{{- end }}
{{- range $name, $value := $worker.headers }}{{ $args = append $args (printf "--header=%s: %s" $name $value) }}{{ end }}
{{- with $worker.headersSecret }}
  {{- $args = append $args "--headers-from=/etc/outrigger/headers" }}
  {{- $volumes = append $volumes (dict "name" "headers" "secret" (dict "secretName" .)) }}
{{- end }}
{{- with $worker.caConfigMap }}
  {{- $args = append $args "--ca-file=/etc/outrigger/ca/ca.crt" }}
  {{- $volumes = append $volumes (dict "name" "ca" "configMap" (dict "name" . "items" $certificate)) }}
{{- end }}
{{- range $i, $allowed := .Values.allowOrigins }}
  {{- if .caConfigMap }}
    {{- $args = append $args (printf "--allow-origin=%s=/etc/outrigger/origin-%d/ca.crt" .origin $i) }}
    {{- $volumes = append $volumes (dict "name" (printf "origin-%d" $i) "configMap" (dict "name" .caConfigMap "items" $certificate)) }}
  {{- else }}
    {{- $args = append $args (printf "--allow-origin=%s" .origin) }}
  {{- end }}
{{- end }}
{{- $env := list }}
{{- with $worker.proxy }}{{ $env = append $env (dict "name" "HTTPS_PROXY" "value" .) }}{{ end }}
{{- with $worker.noProxy }}{{ $env = append $env (dict "name" "NO_PROXY" "value" .) }}{{ end }}
{{- with .Values.cluster.kubeconfigSecret }}
  {{- $args = append $args "--kubeconfig=/etc/outrigger/kubeconfig/kubeconfig" }}
  {{- $volumes = append $volumes (dict "name" "kubeconfig" "secret" (dict "secretName" .)) }}
{{- end }}
{{- $repository := .Values.image.repository }}
{{- if not $repository }}
  {{- $volumes = append $volumes (dict "name" "bundle" "configMap" (dict "name" (include "relay.bundleName" .))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "relay.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "relay.labels" . | nindent 6 }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels: {{- merge (include "relay.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "relay.name" . | quote }}
      {{- if .Values.cluster.kubeconfigSecret }}
      automountServiceAccountToken: false
      {{- end }}
      {{- /* Longer than a write in flight can take. */}}
      terminationGracePeriodSeconds: 45
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- if not $repository }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "relay.labels" . | nindent 14 }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: relay
          {{- if $repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- else }}
          image: {{ .Values.image.node | default "docker.io/library/node:24.24.0-slim" | quote }}
          command:
            - node
            - --max-semi-space-size=4
            - --heap-growing-percent=30
            - --no-wasm-dynamic-tiering
            - --no-wasm-tier-up
            - --v8-pool-size=1
            - /etc/outrigger/bundle/start.mjs
          {{- end }}
          args: {{- toYaml $args | nindent 12 }}
          {{- with concat $env .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- range $volumes }}
            - name: {{ .name }}
              mountPath: /etc/outrigger/{{ .name }}
              readOnly: true
            {{- end }}
      volumes: {{- toYaml $volumes | nindent 8 }}
