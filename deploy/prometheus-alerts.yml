# Alerts for ovnkeeper-server. Scrape each server's [ovnkeeper] listen address under the job "ovnkeeper".
groups:
  - name: ovnkeeper
    rules:
      - alert: OvnkeeperServerDown
        expr: up{job="ovnkeeper"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} does not answer.'

      - alert: OvnkeeperNoServerHandlesEvents
        expr: absent(ovnkeeper_ring_nodes{group="ovnkeeper"} > 0)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No server is in the ring, so a missed event leaves its port DOWN.

      - alert: OvnkeeperDatabaseUnreachable
        expr: ovnkeeper_database_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot use the {{ $labels.database }} database. /readyz says why.'

      - alert: OvnkeeperWritesStopped
        expr: ovnkeeper_writes_stopped == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} writes nothing: SQL has an unknown schema, is read-only or has left its cluster.'

      - alert: OvnkeeperControllerNotReady
        expr: ovnkeeper_controller_ready{controller!~"brake|northbound-contents"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.controller }} on {{ $labels.instance }} hangs, always fails or cannot work. /readyz or the log says why.'

      - alert: OvnkeeperServiceFailing
        expr: ovnkeeper_service_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Requests from {{ $labels.instance }} to {{ $labels.service }} fail or go unanswered.'

      - alert: OvnkeeperBrakeHolds
        expr: ovnkeeper_brake_holding == 1
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} refuses changes to OVN. Is SQL an old copy, or the wrong database? docs/healing.md says how to release the brake.'

      - alert: OvnkeeperNorthboundLost
        expr: ovnkeeper_northbound_lost == 1
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} finds the northbound database empty or an old copy. It needs a whole repair.'

      - alert: OvnkeeperFieldContested
        expr: sum(ovnkeeper_contested_resources) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Another tool keeps changing {{ $value }} resources in OVN back. The log names the fields.'

      - alert: OvnkeeperOvnAheadOfSql
        expr: ovnkeeper_resources_ahead > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} resources are newer in OVN than in SQL, and are left alone. ovnkeeper-sync lists them.'

      - alert: OvnkeeperReconcilesTimeOut
        expr: increase(ovnkeeper_reconcile_timeouts_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Work in {{ $labels.controller }} on {{ $labels.instance }} ran out of time. The log names its keys.'

      - alert: OvnkeeperQueueStalled
        expr: ovnkeeper_queue_oldest_seconds > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'Work has waited for over a minute in {{ $labels.controller }} on {{ $labels.instance }}.'

      - alert: OvnkeeperKeysFailing
        expr: ovnkeeper_queue_failing > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.controller }} keeps failing for {{ $value }} keys. The log names them.'

      - alert: OvnkeeperNovaBacklog
        expr: ovnkeeper_nova_backlog_oldest_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: Nova has not taken an event for over a minute. Boots fail after five.

      - alert: OvnkeeperNovaEventsLost
        expr: increase(ovnkeeper_nova_events_total{outcome="expired"}[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: Events expired before Nova took them.

      - alert: OvnkeeperEventsAreBeingMissed
        expr: sum(increase(ovnkeeper_healed_ports_total[1h])) > 10
        labels: { severity: info }
        annotations:
          summary: Ports were healed after missed events. Look for dead nodes with "ovnkeeper ring".

      - alert: OvnkeeperNoMaintenanceLeader
        expr: max(ovnkeeper_lock_held{lock="ovn_db_inconsistencies_periodics"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No server holds the maintenance lock. neutron-ovn-maintenance-worker may have it.

      - alert: OvnkeeperDrift
        expr: sum(ovnkeeper_drift_resources) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} resources differ between Neutron and OVN. ovnkeeper-sync lists them.'

  # The network itself. Every server reports what it finds, so these take the worst view of any.
  - name: ovnkeeper-findings
    rules:
      - alert: OvnkeeperGatewayInactive
        expr: max(ovnkeeper_findings{code="gateway-inactive"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} routers have no working gateway. "ovnkeeper check" says why.'

      - alert: OvnkeeperChassisDead
        expr: max(ovnkeeper_findings{code="chassis-dead"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} chassis answer no ping. "ovnkeeper check" names them.'

      - alert: OvnkeeperCriticalFinding
        expr: max by (code) (ovnkeeper_findings{severity="critical", code!~"gateway-inactive|chassis-dead|drift"}) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} findings of {{ $labels.code }}. "ovnkeeper check" says what to do.'

      - alert: OvnkeeperWarningFinding
        expr: max by (code) (ovnkeeper_findings{severity="warning", code!="drift"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} findings of {{ $labels.code }}. "ovnkeeper check" says what to do.'

      - alert: OvnkeeperNobodyPings
        expr: min(ovnkeeper_check_skipped{check="liveness"}) == 1 unless on () ovnkeeper_findings{code=~"northd-behind|database-.*|raft-no-majority"} > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: Nobody pings the chassis, so a crashed gateway would raise no alert. Set [ovnkeeper] ping_agents.

      - alert: OvnkeeperCheckStalled
        expr: changes(ovnkeeper_last_check_timestamp_seconds[30m]) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} finishes no check, so its findings are old.'
