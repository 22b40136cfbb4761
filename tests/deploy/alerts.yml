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

  - name: recall falls from 80% to 40%, which accuracy does not show
    interval: 1m
    input_series:
      - {series: 'up{job="ranlsh"}', values: 1x180}
      - {series: 'ranlsh_positive_checks_total{job="ranlsh", result="true_positive"}', values: 0+8x120 964+4x60}
      - {series: 'ranlsh_positive_checks_total{job="ranlsh", result="false_negative"}', values: 0+2x120 246+6x60}
      - {series: 'ranlsh_positive_checks_total{job="ranlsh", result="false_positive"}', values: 0+1x180}
    promql_expr_test:
      - {<<: *quiet, eval_time: 120m}
      - <<: *quiet
        eval_time: 170m
        exp_samples: [{labels: '{alertname="RanlshPrecisionOrRecallDropped", job="ranlsh"}', value: 1}]

  - name: of what is stated at 95%, first 95% and then 55% come true
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_binned_probability_total{job="ranlsh", of="score", bin="0.9"}', values: 0+95x120}
      - series: ranlsh_binned_checks_total{job="ranlsh", of="score", bin="0.9", came_true="yes"}
        values: 0+95x60 5755+55x60
      - series: ranlsh_binned_checks_total{job="ranlsh", of="score", bin="0.9", came_true="no"}
        values: 0+5x60 345+45x60
    promql_expr_test:
      - {<<: *quiet, eval_time: 60m}
      - <<: *quiet
        eval_time: 120m
        exp_samples: [{labels: '{alertname="RanlshMiscalibrated", job="ranlsh"}', value: 1}]

  - name: a rare class is no longer predicted
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_predictions_total{job="ranlsh", class="fine"}', values: 0+10000x90}
      - {series: 'ranlsh_predictions_total{job="ranlsh", class="fraud"}', values: 0+20x60 1200x30}
    promql_expr_test:
      - {<<: *quiet, eval_time: 60m}
      - <<: *quiet
        eval_time: 72m
        exp_samples: [{labels: '{alertname="RanlshPredictionsShifted", job="ranlsh"}', value: 1}]

  - name: a field that is seldom there is gone altogether
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_field_learned_missing_ratio{job="ranlsh", field="coupon"}', values: 0.8x20}
      - {series: 'ranlsh_field_missing_ratio{job="ranlsh", field="coupon"}', values: 0.9x10 1x10}
    promql_expr_test:
      - {<<: *quiet, eval_time: 10m}
      - <<: *quiet
        eval_time: 15m
        exp_samples: [{labels: '{alertname="RanlshFieldMissing", job="ranlsh"}', value: 1}]

  - name: a field shifts every night, and alerts only on the first
    interval: 5m
    input_series:
      - {series: 'up{job="ranlsh"}', values: 1x320}
      - {series: 'ranlsh_field_shift{job="ranlsh", field="hour"}', values: 0.1x11 0.8x11 0.1x275 0.8x11}
    promql_expr_test:
      - <<: *quiet
        eval_time: 90m
        exp_samples: [{labels: '{alertname="RanlshFieldShifted", job="ranlsh"}', value: 1}]
      - {<<: *quiet, eval_time: 1530m}

  - name: a join works through old records, and then the labels fall behind
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_join_watermark_timestamp_seconds{job="ranlsh", partition="0"}', values: 0+600x30 18000x30}
      - {series: 'ranlsh_task_lag_records{job="ranlsh", topic="installs", partition="0"}', values: 90000-3000x30 0+500x30}
    promql_expr_test:
      - {<<: *quiet, eval_time: 35m}
      - <<: *quiet
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="RanlshJoinStalled", job="ranlsh"}', value: 1}
          - {labels: '{alertname="RanlshLabelsLagging", job="ranlsh"}', value: 1}

  - name: learning catches up after a forget, and does not after the next
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_learning_lag_records{job="ranlsh"}', values: 400000-20000x20 0x9 50000+100x40}
      - {series: 'ranlsh_rebuilding{job="ranlsh"}', values: 1x20 0x9 1x40}
    promql_expr_test:
      - {<<: *quiet, eval_time: 19m}
      - <<: *quiet
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="RanlshLearningBehind", job="ranlsh"}', value: 1}
          - {labels: '{alertname="RanlshRebuildStuck", job="ranlsh"}', value: 1}

  - name: a partition is halted
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_halted{job="ranlsh", topic="clicks", partition="2"}', values: 1x5}
    promql_expr_test:
      - <<: *quiet
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="RanlshHalted", job="ranlsh"}', value: 1}

  - name: default labels are held back, which is why the watermark stands still
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_join_defaults_held{job="ranlsh", partition="0"}', values: 0x9 1x30}
      - {series: 'ranlsh_join_watermark_timestamp_seconds{job="ranlsh", partition="0"}', values: 0+60x9 600x30}
    promql_expr_test:
      - {<<: *quiet, eval_time: 12m}
      - <<: *quiet
        eval_time: 35m
        exp_samples: [{labels: '{alertname="RanlshDefaultsHeld", job="ranlsh"}', value: 1}]

  - name: a few labels match nothing, and then most
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_label_events_total{job="ranlsh", event="joined"}', values: 0+90x30 2700+10x30}
      - {series: 'ranlsh_label_events_total{job="ranlsh", event="unmatched"}', values: 0+10x30 300+90x30}
    promql_expr_test:
      - {<<: *quiet, eval_time: 30m}
      - <<: *quiet
        eval_time: 50m
        exp_samples: [{labels: '{alertname="RanlshLabelsUnmatched", job="ranlsh"}', value: 1}]

  - name: most labels have no id by nature, then some cannot be read, and then none has an id
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_label_records_total{job="ranlsh"}', values: 0+100x100}
      - {series: 'ranlsh_label_events_total{job="ranlsh", event="no_id"}', values: 0+80x60 4800+100x39}
      - {series: 'ranlsh_label_events_total{job="ranlsh", event="unreadable"}', values: 0+1x30 30+20x29 610x39}
    promql_expr_test:
      - {<<: *quiet, eval_time: 30m}
      - <<: *quiet
        eval_time: 50m
        exp_samples: &unreadable [{labels: '{alertname="RanlshLabelsUnreadable", job="ranlsh"}', value: 1}]
      - {<<: *quiet, eval_time: 95m, exp_samples: *unreadable}

  - name: entities are idle after a backlog, then fall behind, and then are not folded at all
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_entity_freshness_seconds{job="ranlsh"}', values: 600x40 0.2x20}
      - {series: 'ranlsh_entity_records_total{job="ranlsh"}', values: 0x20 0+900x19 17100x20}
      - {series: 'ranlsh_entity_lag_records{job="ranlsh"}', values: 0x20 500x40}
    promql_expr_test:
      - {<<: *quiet, eval_time: 20m}
      - <<: *quiet
        eval_time: 35m
        exp_samples: &stale [{labels: '{alertname="RanlshEntitiesStale", job="ranlsh"}', value: 1}]
      - {<<: *quiet, eval_time: 58m, exp_samples: *stale}

  - name: labels begin to contradict the model, and a restart later resets the count
    interval: 1m
    input_series:
      - *up
      - {series: 'ranlsh_contradictions_total{job="ranlsh", instance="a"}', values: 0x19 1x29 0x20}
      - {series: 'ranlsh_contradictions_total{job="ranlsh", instance="b"}', values: 0x70}
    promql_expr_test:
      - {<<: *quiet, eval_time: 19m}
      - <<: *quiet
        eval_time: 20m
        exp_samples: &contradict [{labels: '{alertname="RanlshLabelsContradict", job="ranlsh"}', value: 1}]
      - {<<: *quiet, eval_time: 33m, exp_samples: *contradict}
      - {<<: *quiet, eval_time: 36m}
      - {<<: *quiet, eval_time: 52m}
