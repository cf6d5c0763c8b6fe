# Prometheus alert rules for the Worker's /metrics. For the Prometheus Operator, put `groups` under the `spec` of a
# PrometheusRule. docs/operating.md says how to scrape.
groups:
  - name: outrigger
    rules:
      # A scrape lacks the series of whatever did not answer, and that is no reason for an alert to resolve. So each
      # recording rule keeps its own last value until that cluster or placement is heard from, or is gone.
      - record: outrigger:cluster_up
        expr: outrigger_cluster_up or outrigger:cluster_up and on (job, instance) up == 0
      - record: outrigger:cluster_unheard
        expr: outrigger:cluster_up unless outrigger_cluster_up == 1
      - record: outrigger:placement_up
        expr: outrigger_placement_up or outrigger:placement_up and on (job, instance) up == 0
      - record: outrigger:placement_unheard
        expr: outrigger:placement_up unless outrigger_placement_up == 1

      - alert: OutriggerMetricsMissing
        expr: absent(outrigger_cluster_up)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No cluster's metrics are arriving, so no other Outrigger alert can fire.
          description: Check the scrape's address and token, and run `outrigger doctor`.

      - alert: OutriggerClusterAway
        expr: outrigger:cluster_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The relay of {{ $labels.cluster }} does not answer, so nothing is reconciled there."
          description: "Run `outrigger doctor {{ $labels.cluster }}`."

      - record: outrigger:failing_keys
        expr: >-
          (max by (cluster, controller) (last_over_time(outrigger_failing_keys[5m]))
          or outrigger:failing_keys and on (cluster) outrigger:cluster_unheard) > 0
      - alert: OutriggerKeysFailing
        expr: outrigger:failing_keys
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} fails for {{ $value }} objects in {{ $labels.cluster }}."
          description: "Run `outrigger find --failing --cluster {{ $labels.cluster }}`, and then `outrigger why`."

      - record: outrigger:waiting_objects
        expr: >-
          (max by (cluster, controller) (outrigger_waiting_objects)
          or outrigger:waiting_objects and on (cluster) outrigger:cluster_unheard) > 0
      - alert: OutriggerObjectsWaiting
        expr: outrigger:waiting_objects
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} objects of {{ $labels.controller }} in {{ $labels.cluster }} are not ready."
          description: "Run `outrigger find --waiting --cluster {{ $labels.cluster }}`."

      - record: outrigger:controller_not_ready
        expr: >-
          (max by (cluster, controller) (1 - outrigger_controller_ready)
          or outrigger:controller_not_ready and on (cluster) outrigger:cluster_unheard) > 0
      - alert: OutriggerControllerNotReady
        expr: outrigger:controller_not_ready
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} cannot start in {{ $labels.cluster }}."
          description: "A CRD, a permission or a setting is likely wrong. Run `outrigger status {{ $labels.cluster }}`."

      - record: outrigger:slowed_keys
        expr: >-
          (max by (cluster, controller) (outrigger_slowed_keys)
          or outrigger:slowed_keys and on (cluster) outrigger:cluster_unheard) > 0
      - alert: OutriggerKeysLooping
        expr: outrigger:slowed_keys
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} keeps waking itself in {{ $labels.cluster }}, and is being slowed."
          description: "Run `outrigger status {{ $labels.cluster }}`."

      - record: outrigger:cluster_pauses
        expr: >-
          (outrigger_cluster_pauses
          or outrigger:cluster_pauses and on (cluster) outrigger:cluster_unheard) > 0
      - alert: OutriggerLongPause
        expr: outrigger:cluster_pauses
        for: 12h
        labels: { severity: info }
        annotations:
          summary: "Something has been paused in {{ $labels.cluster }} for 12 hours."
          description: "`outrigger status {{ $labels.cluster }}` says who paused it, and why."

      - record: outrigger:webhook_failures
        expr: >-
          (sum by (cluster, webhook) (rate(controller_runtime_webhook_requests_total{code="500"}[5m]))
          or outrigger:webhook_failures and on (cluster) outrigger:cluster_unheard) > 0
      - alert: OutriggerWebhookFailing
        expr: outrigger:webhook_failures
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The webhook {{ $labels.webhook }} throws for requests from {{ $labels.cluster }}."
          description: The Worker's log has the stack, under "webhook failed".

      - record: outrigger:placement_halted
        expr: >-
          (outrigger_placement_halted == 1 or outrigger_placement_undone
          or outrigger:placement_halted and on (placement) outrigger:placement_unheard) > 0
      - alert: OutriggerPlacementHalted
        expr: outrigger:placement_halted
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The rollout of {{ $labels.placement }} has halted, or has failed and been undone."
          description: "Run `outrigger placement status {{ $labels.placement }}`."

      - record: outrigger:placement_left_behind
        expr: >-
          (max by (placement) (outrigger_placement_clusters{state="deselected"}) > 0
          or max by (placement) (outrigger_placement_ownerless)
          or outrigger:placement_left_behind and on (placement) outrigger:placement_unheard) > 0
      - alert: OutriggerPlacementLeftBehind
        expr: outrigger:placement_left_behind
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.placement }} has objects that it cannot or may not remove yet, or has lost its owner."
          description: "Run `outrigger placement status {{ $labels.placement }}`."

      - alert: OutriggerPlacementUnreadable
        expr: outrigger:placement_up == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.placement }} does not answer, or does not fit in the scrape, so a halt would go unseen."
          description: "Run `outrigger placement status {{ $labels.placement }}`. If that works, scrape in more shards."
