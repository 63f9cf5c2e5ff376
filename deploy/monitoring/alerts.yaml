# Prometheus rules for fleetlog. Load the file with rule_files, or put `groups` in a PrometheusRule.
groups:
  - name: fleetlog-forecast
    rules:
      - record: fleetlog:stream_seconds_until_full
        expr: >-
          (max by (stream) (fleetlog_stream_quota_bytes) - max by (stream) (fleetlog_stream_bytes))
          / (max by (stream) (deriv(fleetlog_stream_bytes[6h])) > 0)
  - name: fleetlog-log
    rules:
      - alert: FleetlogAbsent
        expr: absent(fleetlog_log_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No fleetlog process is being scraped"
          description: "Check the pods, and that the collector may reach their metrics ports."
      - alert: FleetlogLogUnreachable
        expr: fleetlog_log_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach NATS"
          description: "It refuses writes and inputs. Run fleetlog doctor."
      - alert: FleetlogStreamFilling
        expr: fleetlog:stream_seconds_until_full < 7 * 86400
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stream }} is full in {{ $value | humanizeDuration }}"
          description: "At the rate of the last six hours. Raise its quota, or set retention for an input stream."
      - alert: FleetlogStreamNearlyFull
        expr: >-
          fleetlog:stream_seconds_until_full < 4 * 3600
          or max by (stream) (fleetlog_stream_bytes) / max by (stream) (fleetlog_stream_quota_bytes) > 0.95
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.stream }} is about to refuse events"
          description: "Raise its quota now."
      - alert: FleetlogStreamCopyBehind
        expr: max by (stream) (fleetlog_stream_copies_behind) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A copy of {{ $labels.stream }} is offline or behind"
          description: "One more failure may stop writes. fleetlog doctor names the server."
      - alert: FleetlogCommitsSlow
        expr: histogram_quantile(0.99, sum by (le, stream) (rate(fleetlog_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Commits to {{ $labels.stream }} are slow"
          description: "Every write waits for a sync, so look at the disks of NATS."
      - alert: FleetlogAuditRecordsUnlogged
        expr: sum(increase(fleetlog_audit_records_unlogged_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Audit records are not reaching the log"
          description: "They are on standard output only. Check that AUDIT has room."
  - name: fleetlog-sql
    rules:
      - alert: FleetlogProjectionBehind
        expr: max by (stream) (min_over_time(fleetlog_projection_lag_commits[5m])) > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "SQL is behind {{ $labels.stream }}"
          description: "Check the projector and Postgres."
      - alert: FleetlogProjectionUnmeasured
        expr: absent(fleetlog_projection_diverged)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The projector is down, or cannot reach Postgres"
          description: "Records and inputs still work, and SQL catches up afterwards."
      - alert: FleetlogProjectionDiverged
        expr: max by (stream) (fleetlog_projection_diverged) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Postgres does not match {{ $labels.stream }}"
          description: "The log may have lost events. Save what Postgres has, then run fleetlog rebuild."
      - alert: FleetlogEventsParked
        expr: max by (stream) (fleetlog_parked_events) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events of {{ $labels.stream }} are missing from SQL"
          description: "Run fleetlog parked list."
  - name: fleetlog-agents
    rules:
      - alert: FleetlogEffectsStuck
        expr: max by (reactor) (fleetlog_reactor_stuck) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The reactor {{ $labels.reactor }} has effects that keep failing"
          description: "Run fleetlog effects list."
      - alert: FleetlogLeftPaused
        expr: max by (reactor) (fleetlog_reactor_paused) == 1 or max(fleetlog_executor_paused) == 1
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: "A brake has been on for four hours"
          description: "Run fleetlog brakes."
      - alert: FleetlogClusterUnwatched
        expr: max by (cluster, exported_cluster) (k8s_event_watcher_cluster_up) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "No events are coming from {{ or $labels.exported_cluster $labels.cluster }}"
          description: "Its incidents go unnoticed. Run fleetlog doctor."
      - alert: FleetlogKubeconfigUnusable
        expr: sum by (profile) (increase(k8s_event_watcher_cluster_discovery_errors_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The kubeconfig {{ $labels.profile }} cannot be used"
          description: "Its clusters are not watched."
      - alert: FleetlogChatDown
        expr: max by (platform) (fleetlog_chat_platform_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Nothing is listening to {{ $labels.platform }}"
          description: "Run fleetlog doctor --live."
      - alert: FleetlogTasksNeverStarted
        expr: sum(increase(kubeagents_a2a_gateway_task_terminals_total{source="gateway-never-started"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "No executor is taking tasks"
          description: "Check that the executor runs, under the name that the gateway expects."
      - alert: FleetlogBrokerBusy
        expr: sum by (bound) (increase(kubeagents_credential_proxy_admission_refusals_total[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "The broker is refusing commands, held by {{ $labels.bound }}"
          description: "For budget, raise its memory limit. For slot, more memory will not help."
