# Each series grows by the given seconds in a minute.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tfpool_saved_seconds_total{instance="healthy", tfpool_work="schema"}', values: 0+600x120}
      - {series: 'tfpool_expected_total{instance="healthy", tfpool_reason="provider block"}', values: 0+60x120}
      - {series: 'tfpool_avoidable_seconds_total{instance="healthy", tfpool_reason="ended"}', values: 0+30x120}
      - {series: 'tfpool_saved_seconds_total{instance="no profile", tfpool_work="start"}', values: 0+5x120}
      - {series: 'tfpool_avoidable_seconds_total{instance="no profile", tfpool_reason="private"}', values: 0+60x120}
      - {series: 'tfpool_saved_seconds_total{instance="wasteful", tfpool_work="hash"}', values: 0+60x120}
      - {series: 'tfpool_avoidable_seconds_total{instance="wasteful", tfpool_reason="environment"}', values: 0+60x120}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{instance="wasteful"}', value: 1}]
