# Prometheus rules for tfpool. docs/operations.md has the cure for each.
groups:
  - name: tfpool
    rules:
      - alert: TfpoolRunsWait
        expr: histogram_quantile(0.9, sum by (instance, le) (rate(tfpool_queue_wait_seconds_bucket[10m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Runs wait for a backend. Raise max-backends or max-memory, or add pods.
      # Providers with no profile, and runs that want a log, are the operator's choice, so "private" is left out.
      - alert: TfpoolAvoidableCosts
        expr: >
          sum by (instance) (increase(tfpool_avoidable_seconds_total{tfpool_reason!="private"}[30m]))
          > 60 + 0.25 * sum by (instance) (increase(tfpool_saved_seconds_total[30m]))
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Avoidable costs are over a quarter of the time saved. "tfpool status" lists them, with their cures.
      - alert: TfpoolOverMemory
        expr: tfpool_memory_usage_bytes > 1.1 * tfpool_memory_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Backends that are in use hold more than max-memory.
      - alert: TfpoolProvidersCrash
        expr: increase(tfpool_backends_ended_total{tfpool_reason="exited"}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Providers panic, freeze or are killed. The daemon's log has their exit status.
      - alert: TfpoolFallsBack
        expr: increase(tfpool_fallbacks_total[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Runs use the plain CLI, and its memory. "tfpool status" says why.
