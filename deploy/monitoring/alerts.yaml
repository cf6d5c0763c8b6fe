# Prometheus alert rules for the Worker's /metrics. For the Prometheus Operator, put `groups` under the `spec` of a
# PrometheusRule. docs/guides/monitoring.md says how to scrape.
groups:
  - name: outrigger
    rules:
      - alert: OutriggerMetricsMissing
        expr: absent(outrigger_cluster_up)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No cluster's metrics are arriving, so no other Outrigger alert can fire.
          description: Check the scrape's address and token, and run `outrigger doctor`.

      - alert: OutriggerClusterAway
        expr: outrigger_cluster_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The relay of {{ $labels.cluster }} does not answer, so nothing is reconciled there."
          description: "Run `outrigger doctor {{ $labels.cluster }}`."

      # The window carries the alert over a scrape that a relay was too slow for.
      - alert: OutriggerKeysFailing
        expr: max by (cluster, controller) (last_over_time(outrigger_failing_keys[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} fails for {{ $value }} objects in {{ $labels.cluster }}."
          description: "Run `outrigger find --failing --cluster {{ $labels.cluster }}`, and then `outrigger why`."

      - alert: OutriggerObjectsWaiting
        expr: max by (cluster, controller) (outrigger_waiting_objects) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} objects of {{ $labels.controller }} in {{ $labels.cluster }} are not ready."
          description: "Run `outrigger find --waiting --cluster {{ $labels.cluster }}`."

      - alert: OutriggerControllerNotReady
        expr: max by (cluster, controller) (outrigger_controller_ready) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} cannot start in {{ $labels.cluster }}."
          description: "A CRD, a permission or a setting is likely wrong. Run `outrigger status {{ $labels.cluster }}`."

      - alert: OutriggerKeysLooping
        expr: max by (cluster, controller) (outrigger_slowed_keys) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} keeps waking itself in {{ $labels.cluster }}, and is being slowed."
          description: "Run `outrigger status {{ $labels.cluster }}`."

      - alert: OutriggerLongPause
        expr: outrigger_cluster_pauses > 0
        for: 12h
        labels: { severity: info }
        annotations:
          summary: "Something has been paused in {{ $labels.cluster }} for 12 hours."
          description: "`outrigger status {{ $labels.cluster }}` says who paused it, and why."

      - alert: OutriggerWebhookFailing
        expr: sum by (cluster, webhook) (rate(controller_runtime_webhook_requests_total{code="500"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The webhook {{ $labels.webhook }} throws for requests from {{ $labels.cluster }}."
          description: The Worker's log has the stack, under "webhook failed".

      - alert: OutriggerPlacementHalted
        expr: outrigger_placement_halted == 1 or outrigger_placement_undone == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The rollout of {{ $labels.placement }} has halted, or has failed and been undone."
          description: "Run `outrigger placement status {{ $labels.placement }}`."

      - alert: OutriggerPlacementLeftBehind
        expr: >-
          max by (placement) (outrigger_placement_clusters{state="deselected"}) > 0
          or max by (placement) (outrigger_placement_ownerless) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.placement }} has objects that it cannot or may not remove yet, or has lost its owner."
          description: "Run `outrigger placement status {{ $labels.placement }}`."
