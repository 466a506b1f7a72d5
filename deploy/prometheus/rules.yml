# Example alerts on what a collection's schedule publishes. docs/outputs.md has their false alerts.
groups:
  - name: aftercast
    rules:
      - alert: AftercastAnomaly
        # A lasting shift is scored for as long as the anomaly lead, so `for` must be shorter.
        expr: abs(aftercast_anomaly_score) > 4
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.metric }}{{ $labels.series }} has left its forecast"
          description: >-
            It is {{ $value | printf "%.1f" }} normal deviates from the forecast that was made
            {{ $labels.lead }} earlier.

      - alert: AftercastThresholdAhead
        expr: aftercast_crossing_probability{lead="1h"} > 0.8
        for: 10m
        # Or a chance that hovers at the edge would alert again and again.
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations: &crossing
          summary: >-
            {{ $labels.metric }}{{ $labels.series }} is likely to be {{ $labels.direction }}
            {{ $labels.threshold }} within {{ $labels.lead }}
          description: "The chance is {{ $value | humanizePercentage }}."

      # For a long step, such as a disk's, an hour is only the next step.
      - alert: AftercastThresholdWithinDay
        expr: aftercast_crossing_probability{lead="1d"} > 0.8
        for: 10m
        keep_firing_for: 3h
        labels:
          severity: warning
        annotations: *crossing

      # The alerts above go silent when nothing is published, so these three say when that happens.
      - alert: AftercastDown
        # The second part covers a job with another name, and a target that is no longer listed.
        expr: >-
          up{job=~"aftercast.*"} == 0
          or on (job, instance)
          (max_over_time(aftercast_live_series[1d]) unless on (collection) aftercast_live_series)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus gets nothing from Aftercast in the job {{ $labels.job }}"
          description: Look at the target's error. A wrong key or collection fails a scrape too.

      - alert: AftercastNotPublishing
        expr: aftercast_published_series < 0.5 * (aftercast_live_series - aftercast_excluded_series)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Most live series of {{ $labels.collection }} have no fresh forecast"
          description: They are still warming up, or the schedule cannot keep up.

      - alert: AftercastNoReadings
        expr: aftercast_live_series == 0 and max_over_time(aftercast_live_series[1d]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Readings have stopped reaching {{ $labels.collection }}"
          description: Look at remote write's errors in Prometheus' log.
