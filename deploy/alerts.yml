# Prometheus rules for a job named useagent. Each alert has an entry in docs/runbook.md.
# Replicas all report the same figures, so every rule takes their max.
groups:
  - name: useagent
    rules:
      - alert: UseAgentDown
        expr: absent(up{job="useagent"} == 1)
        for: 2m
        labels: { severity: page }
        annotations: { summary: "No backend answers. Runs in flight go on, but nothing new is accepted." }
      - alert: UseAgentProcessSilent
        expr: max by (process) (useagent_process_silence_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.process }} gives no sign of life." }
      - alert: UseAgentProcessRestarting
        expr: max by (process) (changes(useagent_process_restarts[15m])) > 3
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.process }} keeps restarting." }
      - alert: UseAgentQueueOld
        expr: max(useagent_queue_age_seconds) > 900
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "A run has waited {{ $value | humanizeDuration }} for a sandbox." }
      - alert: UseAgentDiskFull
        expr: max(useagent_runs_waiting{on="disk"}) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "{{ $value }} runs wait for free disk space." }
      - alert: UseAgentRunsReconciling
        expr: max(useagent_runs_waiting{on="reconcile"}) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "{{ $value }} runs have no link to their sandbox." }
      - alert: UseAgentSandboxesFailing
        expr: sum(max by (code) (useagent_runs_failed_15m{code=~"sandbox_lost|sandbox_unavailable|recovery_deadline"})) > 0
        labels: { severity: ticket }
        annotations: { summary: "{{ $value }} runs were lost with their sandboxes in 15 minutes." }
      - alert: UseAgentModelFailing
        expr: max by (code) (useagent_runs_failed_15m{code=~"model_.*"}) > 2
        labels: { severity: ticket }
        annotations: { summary: "{{ $value }} runs failed with {{ $labels.code }} in 15 minutes." }
      - alert: UseAgentOutboxLate
        expr: max(useagent_outbox_lag_seconds) > 120
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Side effects are {{ $value | humanizeDuration }} overdue." }
      - alert: UseAgentOutboxDead
        expr: max(useagent_outbox_dead) > 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "{{ $value }} side effects were given up." }
      - alert: UseAgentSpendHigh
        expr: max(useagent_spend_usd_15m) > 50
        labels: { severity: ticket }
        annotations: { summary: "Runs that ended in the last 15 minutes cost {{ $value | humanize }} USD." }
