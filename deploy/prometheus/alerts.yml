# Every executor reports the whole fleet's gauges, so these take their max.
# If one Prometheus scrapes several fleets, add the label that tells them apart to each "by".
groups:
  - name: semel
    rules:
      - alert: SemelNoExecutor
        expr: absent(semel_slots)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No executor answers scrapes. Intents wait in JetStream."}
      - alert: SemelDatabaseAway
        expr: semel_database_up == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot read PostgreSQL. Its log says why."}
      - alert: SemelBrokerAway
        expr: semel_nats_up == 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot read JetStream. Events wait in the outbox."}
      - alert: SemelWorkIsLate
        expr: max by (tool) (semel_oldest_due_seconds) > 300
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Calls to {{ $labels.tool }} are over 5 minutes late. Add executors, or raise its limits."}
      - alert: SemelIntakeIsBehind
        expr: max(semel_intake_pending) > 10000
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Intents pile up in JetStream. Look at slots and commit times."}
      - alert: SemelSlotsAreFull
        expr: sum(semel_slots_in_use) / sum(semel_slots) > 0.8
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The fleet has few free slots. Add executors or slots."}
      - alert: SemelCommitsAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(semel_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Commits take over half a second. Look at PostgreSQL's disk and CPU."}
      - alert: SemelBreakerOpen
        expr: max by (tool) (semel_breaker_open) == 1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The provider of {{ $labels.tool }} is failing. Its intents wait."}
      - alert: SemelToolLeftPaused
        expr: max by (tool) (semel_tool_paused) == 1
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.tool }} has been paused for an hour. semel tool resume lets it go on."}
      - alert: SemelAttemptsFail
        expr: >-
          sum by (tool) (rate(semel_attempts_total{verdict=~"unknown|transient|fatal"}[10m]))
          / sum by (tool) (rate(semel_attempts_total[10m])) > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Over a fifth of the attempts at {{ $labels.tool }} fail."}
      - alert: SemelDoubtsLast
        expr: max by (tool) (semel_unknown_intents) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.tool }} has had intents in doubt for half an hour. See semel case list."}
      - alert: SemelDeadWork
        expr: max by (tool) (semel_dead_intents) > 0 or max(semel_dead_letters) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Work waits to be replayed or discarded. See semel dead list."}
      - alert: SemelCasesOverdue
        expr: max by (role, kind) (semel_overdue_cases) > 0
        labels: {severity: page}
        annotations: {summary: "{{ $labels.role }} has overdue {{ $labels.kind }} cases. See semel case list."}
      - alert: SemelCallsStopped
        expr: max(semel_open_cases{kind="ledger_stopped"}) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The database may have lost commits, so all calls are stopped. See semel restore show."}
      - alert: SemelWitnessLags
        expr: max(semel_unwitnessed_commits) > 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The witness lacks commits, so a restart or failover of PostgreSQL would stop all calls."}
      - alert: SemelOutboxLags
        expr: max by (destination) (semel_outbox_lag_seconds) > 120
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Events for {{ $labels.destination }} are over 2 minutes late."}
      - alert: SemelChangeRefused
        expr: semel_config_change_refused == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} has refused a change of configuration, and would not start with it. Its log says why."}
      - alert: SemelCertificateExpires
        expr: semel_tls_expiry_timestamp_seconds - time() < 3 * 86400
        labels: {severity: ticket}
        annotations: {summary: "The certificate of {{ $labels.instance }} expires within three days. Replace its files."}
      - alert: SemelBudgetIsLow
        expr: max by (budget) (semel_budget_spent / semel_budget_max) > 0.9
        labels: {severity: ticket}
        annotations: {summary: "An account of {{ $labels.budget }} has spent over nine tenths. See semel budget list."}
