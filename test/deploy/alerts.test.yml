# Cases for `promtool test rules`.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: a healthy fleet, with a short outage and servers that are not meant to run
    interval: 1m
    input_series:
      - { series: 'up{job="upkeep", instance="a"}', values: 1x20 }
      - { series: 'upkeep_server_state{instance="a", server="lazy", state="idle"}', values: 1x20 }
      - { series: 'upkeep_server_state{instance="a", server="off", state="stopped"}', values: 1x20 }
      - { series: 'upkeep_server_state{instance="a", server="files", state="backoff"}', values: 0x15 1 1 0 0 0 }
      - { series: 'upkeep_server_faults_total{instance="a", server="files", kind="exited"}', values: 0x15 2x4 }
      - { series: 'upkeep_calls_total{instance="a", server="files", outcome="error"}', values: 0+50x20 }
      - { series: 'upkeep_calls_total{instance="a", server="files", outcome="failed"}', values: 0+1x20 }
      - { series: 'upkeep_audit_lost_total{instance="a"}', values: 3x20 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 17m, exp_samples: [] }
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: [] }

  - name: one fault of each kind
    interval: 1m
    input_series:
      - { series: 'up{job="upkeep", instance="b"}', values: 0x20 }
      - { series: 'upkeep_server_state{server="loop", state="backoff"}', values: 1x16 0 1 0 1 }
      - { series: 'upkeep_server_state{server="loop", state="starting"}', values: 0x16 1 0 1 0 }
      - { series: 'upkeep_server_failing{server="broken"}', values: 1x20 }
      - { series: 'upkeep_server_silent_seconds{server="stuck"}', values: 0+60x20 }
      - { series: 'upkeep_server_faults_total{server="flaky", kind="exited"}', values: 0+1x20 }
      - { series: 'upkeep_calls_total{server="slow", outcome="ok"}', values: 0+9x20 }
      - { series: 'upkeep_calls_total{server="slow", outcome="failed"}', values: 0+1x20 }
      - { series: "upkeep_audit_lost_total", values: 0+1x20 }
      - { series: "upkeep_store_up", values: 0x20 }
    promql_expr_test:
      - expr: 'count by (alertname, server) (ALERTS{alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="UpkeepUnreachable"}', value: 1 }
          - { labels: '{alertname="McpServerDown", server="loop"}', value: 1 }
          - { labels: '{alertname="McpServerFailing", server="broken"}', value: 1 }
          - { labels: '{alertname="McpServerSilent", server="stuck"}', value: 1 }
          - { labels: '{alertname="McpServerCrashing", server="flaky"}', value: 1 }
          - { labels: '{alertname="McpCallsFailing", server="slow"}', value: 1 }
          - { labels: '{alertname="UpkeepAuditLinesLost"}', value: 1 }
          - { labels: '{alertname="UpkeepStoreDown"}', value: 1 }

  - name: no replica is left to scrape
    alert_rule_test:
      - alertname: UpkeepUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: upkeep }
            exp_annotations: { summary: "upkeep can't be scraped." }
