# For `promtool test rules`. Each case lists every alert that fires, so it also shows which do not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a worker stops answering, and later leaves service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="ranlsh", instance="a"}', values: 1x9 0x9 stale}
      - {series: 'up{job="ranlsh-other", instance="b"}', values: 1x40}
    promql_expr_test:
      - &quiet
        expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - <<: *quiet
        eval_time: 15m
        exp_samples: &down [{labels: '{alertname="RanlshWorkerDown", job="ranlsh"}', value: 1}]
      - {<<: *quiet, eval_time: 30m, exp_samples: *down}

  - name: the same for a pod, in a job that scrapes other pods too
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", app="ranlsh", instance="a"}', values: 1x9 0x9 stale}
      - {series: 'up{job="kubernetes-pods", app="other", instance="b"}', values: 0x40}
    promql_expr_test:
      - *quiet
      - <<: *quiet
        eval_time: 15m
        exp_samples: &pod [{labels: '{alertname="RanlshWorkerDown", job="kubernetes-pods"}', value: 1}]
      - {<<: *quiet, eval_time: 30m, exp_samples: *pod}

  - name: no worker ever came up
    interval: 1m
    promql_expr_test:
      - <<: *quiet
        exp_samples: [{labels: '{alertname="RanlshWorkerDown"}', value: 1}]

  - name: a backlog drains, and then one builds up
    interval: 1m
    input_series:
      - &up {series: 'up{job="ranlsh"}', values: 1x120}
      - series: ranlsh_consumer_lag_records{job="ranlsh", partition="0"}
        values: 90000-3000x30 0+500x30
    promql_expr_test:
      - {<<: *quiet, eval_time: 25m}
      - <<: *quiet
        eval_time: 55m
        exp_samples: [{labels: '{alertname="RanlshLagGrowing", job="ranlsh"}', value: 1}]

  - name: a short restore, and one that does not end
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_restoring{job="ranlsh", partition="0"}', values: 1x2 0x10 1x10}
    promql_expr_test:
      - {<<: *quiet, eval_time: 6m}
      - <<: *quiet
        eval_time: 22m
        exp_samples: [{labels: '{alertname="RanlshRestoreStuck", job="ranlsh"}', value: 1}]

  - name: an old checkpoint matters only once records have come since
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_checkpoint_timestamp_seconds{job="ranlsh", partition="0"}', values: 0x60}
      - {series: 'ranlsh_unsaved_records{job="ranlsh", partition="0"}', values: 0x39 10+10x20}
    promql_expr_test:
      - {<<: *quiet, eval_time: 39m}
      - <<: *quiet
        eval_time: 50m
        exp_samples: [{labels: '{alertname="RanlshCheckpointStale", job="ranlsh"}', value: 1}]

  - name: rejections go from 1% to 20%, among many tombstones
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_records_total{job="ranlsh"}', values: 0+1000x60}
      - {series: 'ranlsh_rejected_records_total{job="ranlsh", reason="tombstone"}', values: 0+300x60}
      - series: ranlsh_rejected_records_total{job="ranlsh", reason="format"}
        values: 0+10x30 500+200x30
    promql_expr_test:
      - {<<: *quiet, eval_time: 30m}
      - <<: *quiet
        eval_time: 45m
        exp_samples: [{labels: '{alertname="RanlshRejectionsHigh", job="ranlsh"}', value: 1}]

  - name: accuracy falls from 95% to 70%; a trickle of labels is too few to judge
    interval: 1m
    input_series:
      - *up
      - series: ranlsh_scored_predictions_total{job="ranlsh", result="correct"}
        values: 0+950x60 57700+700x30
      - series: ranlsh_scored_predictions_total{job="ranlsh", result="wrong"}
        values: 0+50x60 3300+300x30
      - {series: 'ranlsh_scored_predictions_total{job="few", result="correct"}', values: 0+2x60 120x30}
      - {series: 'ranlsh_scored_predictions_total{job="few", result="wrong"}', values: 0x60 2+2x30}
    promql_expr_test:
      - {<<: *quiet, eval_time: 60m}
      - <<: *quiet
        eval_time: 72m
        exp_samples: [{labels: '{alertname="RanlshAccuracyDropped", job="ranlsh"}', value: 1}]

  - name: the selection ratio jumps from 10% to 40%
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_labelled_records_total{job="ranlsh"}', values: 0+1000x90}
      - {series: 'ranlsh_selected_records_total{job="ranlsh"}', values: 0+100x60 6400+400x30}
    promql_expr_test:
      - {<<: *quiet, eval_time: 60m}
      - <<: *quiet
        eval_time: 68m
        exp_samples: [{labels: '{alertname="RanlshSelectionRatioJumped", job="ranlsh"}', value: 1}]
