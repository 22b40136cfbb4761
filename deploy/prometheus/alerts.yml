# Each application is one scrape job, whose name starts with "ranlsh".
# docs/operations.md says what to do for each alert.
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

      - alert: RanlshRestoreStuck
        expr: max by (job, partition) (ranlsh_restoring) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A partition cannot be restored, and gets no predictions.

      - alert: RanlshCheckpointStale
        # An idle partition has nothing to save, so records must have come since its checkpoint.
        expr: >-
          time() - ranlsh_checkpoint_timestamp_seconds > 900
          and ranlsh_unsaved_records > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A partition has gone 15 minutes without a checkpoint.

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

      - alert: RanlshSelectionRatioJumped
        expr: >-
          job:ranlsh_selection:ratio_rate5m
          > 1.5 * avg_over_time(job:ranlsh_selection:ratio_rate5m[1h] offset 15m) + 0.05
        for: 2m
        labels: {severity: info}
        annotations:
          summary: Far more records need learning than in the hour before. The data has drifted.
