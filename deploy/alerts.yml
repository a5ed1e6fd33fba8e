# Prometheus alert rules for upkeep. They expect each replica to be scraped by itself, in a job named "upkeep".
# See docs/deployment.md.
groups:
  - name: upkeep
    rules:
      - alert: UpkeepUnreachable
        expr: up{job="upkeep"} == 0 or absent(up{job="upkeep"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "upkeep can't be scraped{{ with $labels.instance }} at {{ . }}{{ end }}."

      - alert: UpkeepStoreDown
        expr: upkeep_store_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "upkeep at {{ $labels.instance }} can't reach Redis. Calls go on, but tokens can't be revoked."

      # A server that is idle or was stopped on purpose is not down. One that keeps failing passes through "starting".
      - alert: McpServerDown
        expr: |
          sum without (state) (upkeep_server_state{state=~"starting|backoff|parked|unauthorized"}) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }} is down on {{ $labels.instance }}. `upkeep why` has the cause."

      - alert: McpServerFailing
        expr: upkeep_server_failing == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }} is connected, but fails its calls or its health check."

      # Raise this if your tools block their server for longer.
      - alert: McpServerSilent
        expr: upkeep_server_silent_seconds > 120
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} has shown no sign of life for {{ $value | humanizeDuration }}."

      # A server that comes back at once is never down for long enough to fire McpServerDown.
      - alert: McpServerCrashing
        expr: sum without (kind) (increase(upkeep_server_faults_total[15m])) > 5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} has had more than 5 faults in 15 minutes."

      # "failed" means that no answer came. An error from the tool itself is often the caller's mistake.
      - alert: McpCallsFailing
        expr: |
          sum without (outcome) (rate(upkeep_calls_total{outcome="failed"}[5m]))
            / sum without (outcome) (rate(upkeep_calls_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.server }} get no answer."

      - alert: UpkeepAuditLinesLost
        expr: increase(upkeep_audit_lost_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "upkeep at {{ $labels.instance }} can't write its audit log. `upkeep status` has the cause."
