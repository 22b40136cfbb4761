# Each application is one scrape job, whose name starts with "ranlsh".
# docs/monitoring.md says what to do for each alert.
groups:
  - name: ranlsh
    rules:
      - record: job:ranlsh_accuracy:ratio_rate5m
        expr: >-
          sum by (job) (rate(ranlsh_scored_predictions_total{result="correct"}[5m]))
          / (sum by (job) (rate(ranlsh_scored_predictions_total[5m])) > 100 / 300)
      - record: job:ranlsh_selection:ratio_rate5m
        expr: >-
          sum by (job) (rate(ranlsh_selected_records_total[5m]))
          / (sum by (job) (rate(ranlsh_labelled_records_total[5m])) > 100 / 300)
      - record: job:ranlsh_precision:ratio_rate1h
        expr: >-
          sum by (job) (increase(ranlsh_positive_checks_total{result="true_positive"}[1h]))
          / (sum by (job) (increase(ranlsh_positive_checks_total{result=~".*_positive"}[1h])) > 100)
      - record: job:ranlsh_recall:ratio_rate1h
        expr: >-
          sum by (job) (increase(ranlsh_positive_checks_total{result="true_positive"}[1h]))
          / (sum by (job) (increase(ranlsh_positive_checks_total{result=~"true_positive|false_negative"}[1h])) > 100)
      - record: job_of:ranlsh_checks:increase1h
        expr: sum by (job, of) (increase(ranlsh_binned_checks_total[1h]))
      - record: job_of:ranlsh_log_loss:ratio_rate1h
        expr: >-
          sum by (job, of) (increase(ranlsh_log_loss_total[1h]))
          / (job_of:ranlsh_checks:increase1h > 100)
      - record: job_of:ranlsh_calibration_error:ratio_rate1h
        expr: >-
          sum by (job, of) (abs(
            sum by (job, of, bin) (increase(ranlsh_binned_probability_total[1h]))
            - sum by (job, of, bin) (increase(ranlsh_binned_checks_total{came_true="yes"}[1h]))
          )) / (job_of:ranlsh_checks:increase1h > 1000)
      - record: job_class:ranlsh_predictions:increase5m
        expr: sum by (job, class) (increase(ranlsh_predictions_total[5m]))
      - record: job_class:ranlsh_predictions:expected5m
        # What the mix of the hour before would have made of as many records.
        expr: >-
          sum by (job, class) (increase(ranlsh_predictions_total[1h] offset 15m))
          / on (job) group_left () (sum by (job) (increase(ranlsh_predictions_total[1h] offset 15m)) > 1000)
          * on (job) group_left () sum by (job) (job_class:ranlsh_predictions:increase5m)
      - record: job_field:ranlsh_field_shift:avg
        expr: avg by (job, field) (ranlsh_field_shift)

      - alert: RanlshWorkerDown
        # Service discovery forgets a stopped worker, so a job's last one leaves no series behind.
        # In Kubernetes all pods may share one job, and then the label `app` tells ours.
        expr: >-
          up{job=~"ranlsh.*"} == 0 or up{app=~"ranlsh.*"} == 0
          or (group by (job) (last_over_time(up{job=~"ranlsh.*"}[1d])) unless on (job) up)
          or (group by (job, app) (last_over_time(up{app=~"ranlsh.*", job!~"ranlsh.*"}[1d]))
              unless on (job, app) up)
          or (absent(last_over_time(up{job=~"ranlsh.*"}[1d]))
              and absent(last_over_time(up{app=~"ranlsh.*"}[1d])))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker does not answer, or none is running.

      - alert: RanlshLagGrowing
        expr: >-
          sum by (job) (ranlsh_consumer_lag_records) > 1000
          and sum by (job) (ranlsh_consumer_lag_records)
          > sum by (job) (ranlsh_consumer_lag_records offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Records arrive faster than the workers handle them.

      - alert: RanlshLabelsLagging
        expr: >-
          sum by (job, topic) (ranlsh_task_lag_records) > 1000
          and sum by (job, topic) (ranlsh_task_lag_records)
          > sum by (job, topic) (ranlsh_task_lag_records offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers fall behind on {{ $labels.topic }}, so labels are joined late.

      - alert: RanlshJoinStalled
        # The gauge follows the clock until a wait is due, so one that stands still is held back.
        expr: >-
          min by (job) (ranlsh_join_watermark_timestamp_seconds)
          == min by (job) (ranlsh_join_watermark_timestamp_seconds offset 5m)
          unless max by (job) (ranlsh_join_defaults_held) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The join's watermark stands still, so no record's wait ends.

      - alert: RanlshDefaultsHeld
        expr: max by (job) (ranlsh_join_defaults_held) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Labels have stopped or cannot be used, so default labels are held back.

      - alert: RanlshLabelsUnmatched
        expr: >-
          sum by (job) (increase(ranlsh_label_events_total{event="unmatched"}[15m])) >= 20
          and sum by (job) (increase(ranlsh_label_events_total{event="unmatched"}[15m]))
          > sum by (job) (increase(ranlsh_label_events_total{event=~"joined|early|corrected|second_label"}[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most late labels match no record.

      - alert: RanlshLabelsUnreadable
        # Some labels lack an id by nature, as organic installs do. If all do, it is the wrong field.
        expr: >-
          sum by (job) (increase(ranlsh_label_events_total{event="unreadable"}[15m]))
          / (sum by (job) (increase(ranlsh_label_records_total[15m])) >= 3) > 0.05
          or sum by (job) (increase(ranlsh_label_events_total{event="no_id"}[15m]))
          / (sum by (job) (increase(ranlsh_label_records_total[15m])) >= 20) > 0.99
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the labels cannot be read, or none has an id.

      - alert: RanlshEntitiesStale
        # Freshness is that of the last entry, so it stands still while no records come.
        expr: >-
          (ranlsh_entity_freshness_seconds > 30 and rate(ranlsh_entity_records_total[5m]) > 0)
          or (ranlsh_entity_lag_records > 0 and rate(ranlsh_entity_records_total[5m]) == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker judges records by a past of their entities that is out of date.

      - alert: RanlshLearningBehind
        expr: >-
          ranlsh_learning_lag_records > 10000
          and ranlsh_learning_lag_records >= ranlsh_learning_lag_records offset 5m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Examples come faster than a worker learns them, so it serves an old model.

      - alert: RanlshRebuildStuck
        expr: ranlsh_rebuilding == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A worker has been carrying out a forget or an import for half an hour.

      - alert: RanlshHalted
        expr: max by (job, topic, partition) (ranlsh_halted) == 1
        labels: {severity: critical}
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.topic }} is halted.

      - alert: RanlshRestoreStuck
        expr: max by (job, partition) (ranlsh_restoring) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A partition cannot be restored, and gets no predictions.

      - alert: RanlshCheckpointStale
        # An idle model has nothing to save, so examples must have come since its checkpoint.
        expr: >-
          time() - ranlsh_checkpoint_timestamp_seconds > 900
          and ranlsh_unsaved_records > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The model has gone 15 minutes without a checkpoint.

      - alert: RanlshRejectionsHigh
        expr: >-
          sum by (job) (rate(ranlsh_rejected_records_total{reason!="tombstone"}[5m]))
          / sum by (job) (rate(ranlsh_records_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the records are rejected.

      - alert: RanlshAccuracyDropped
        expr: >-
          job:ranlsh_accuracy:ratio_rate5m
          < avg_over_time(job:ranlsh_accuracy:ratio_rate5m[1h] offset 15m) - 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Accuracy is more than 10 points under that of the hour before.

      - alert: RanlshLabelsContradict
        expr: max by (job) (increase(ranlsh_contradictions_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Labels abruptly contradict the model. `ranlsh history` shows the stretch.

      - alert: RanlshSelectionRatioJumped
        expr: >-
          job:ranlsh_selection:ratio_rate5m
          > 1.5 * avg_over_time(job:ranlsh_selection:ratio_rate5m[1h] offset 15m) + 0.05
        for: 2m
        labels: {severity: info}
        annotations:
          summary: Far more records need learning than in the hour before. The data has drifted.

      - alert: RanlshPrecisionOrRecallDropped
        expr: >-
          job:ranlsh_precision:ratio_rate1h
          < avg_over_time(job:ranlsh_precision:ratio_rate1h[1d] offset 1h) - 0.15
          or job:ranlsh_recall:ratio_rate1h
          < avg_over_time(job:ranlsh_recall:ratio_rate1h[1d] offset 1h) - 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Precision or recall is more than 15 points under that of the day before.

      - alert: RanlshMiscalibrated
        expr: job_of:ranlsh_calibration_error:ratio_rate1h > 0.15
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The stated {{ $labels.of }} is more than 15 points from what comes true.

      - alert: RanlshFieldMissing
        expr: >-
          avg by (job, field) (ranlsh_field_missing_ratio - ranlsh_field_learned_missing_ratio) > 0.3
          or (
            avg by (job, field) (ranlsh_field_missing_ratio) == 1
            and avg by (job, field) (ranlsh_field_learned_missing_ratio) < 0.9
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The field {{ $labels.field }} is missing far more often than when it was learned.

      - alert: RanlshFieldShifted
        # A field that follows the clock was as far off at this time yesterday.
        expr: >-
          job_field:ranlsh_field_shift:avg > 0.3
          unless job_field:ranlsh_field_shift:avg
          < max_over_time(job_field:ranlsh_field_shift:avg[1h] offset 1410m) + 0.2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The values of the field {{ $labels.field }} are not those that were learned.

      - alert: RanlshFieldUnknown
        expr: avg by (job, field) (ranlsh_unknown_field_ratio) > 0.3
        for: 2m
        labels: {severity: info}
        annotations:
          summary: Many records have the field {{ $labels.field }}, which the model does not know.

      - alert: RanlshPredictionsShifted
        expr: >-
          job_class:ranlsh_predictions:increase5m > 2 * job_class:ranlsh_predictions:expected5m + 20
          or job_class:ranlsh_predictions:increase5m < job_class:ranlsh_predictions:expected5m / 2 - 20
        for: 5m
        labels: {severity: info}
        annotations:
          summary: The class {{ $labels.class }} is predicted twice or half as often as in the hour before.
