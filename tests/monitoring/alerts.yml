rule_files:
  - ../../deploy/prometheus/rules.yml
tests:
  - interval: 5m
    input_series:
      - { series: 'aftercast_anomaly_score{metric="outage", lead="30m"}', values: 0x9 -9x5 }
      - { series: 'aftercast_anomaly_score{metric="blip", lead="30m"}', values: 0x13 50x1 }
      - { series: 'aftercast_crossing_probability{metric="filling", lead="1h"}', values: 0.95x15 }
      - { series: 'aftercast_crossing_probability{metric="unsure", lead="1h"}', values: 0.5x15 }
      - { series: 'aftercast_crossing_probability{metric="disk", lead="1h"}', values: 0x15 }
      - { series: 'aftercast_crossing_probability{metric="disk", lead="1d"}', values: 0.95x15 }
      - { series: 'up{job="aftercast-hosts"}', values: 1x14 0 }
      - { series: 'up{job="node"}', values: 0x15 }
      - { series: 'aftercast_live_series{collection="behind"}', values: 100x15 }
      - { series: 'aftercast_published_series{collection="behind"}', values: 10x15 }
      - { series: 'aftercast_excluded_series{collection="behind"}', values: 0x15 }
      - { series: 'aftercast_live_series{collection="load test"}', values: 100x15 }
      - { series: 'aftercast_published_series{collection="load test"}', values: 0x15 }
      - { series: 'aftercast_excluded_series{collection="load test"}', values: 100x15 }
      - { series: 'aftercast_live_series{collection="cut off"}', values: 100x5 0x9 }
      - { series: 'aftercast_live_series{collection="unused"}', values: 0x15 }
    promql_expr_test:
      - expr: count by (alertname, metric, collection) (ALERTS{alertstate="firing"})
        eval_time: 75m
        exp_samples:
          - { labels: '{alertname="AftercastAnomaly", metric="outage"}', value: 1 }
          - { labels: '{alertname="AftercastThresholdAhead", metric="filling"}', value: 1 }
          - { labels: '{alertname="AftercastThresholdWithinDay", metric="disk"}', value: 1 }
          - { labels: '{alertname="AftercastNotPublishing", collection="behind"}', value: 1 }
          - { labels: '{alertname="AftercastNoReadings", collection="cut off"}', value: 1 }

  - interval: 1m
    input_series:
      - { series: 'up{job="aftercast-never"}', values: 0x20 }
      - { series: 'up{job="aftercast-died"}', values: 1x5 0x14 }
      - { series: 'aftercast_live_series{job="aftercast-died", collection="a"}', values: 1x5 stale }
      - { series: 'aftercast_live_series{job="renamed", collection="b"}', values: 1x5 stale }
      - { series: 'aftercast_live_series{job="moved", collection="c"}', values: 1x5 stale }
      - { series: 'aftercast_live_series{job="arrived", collection="c"}', values: _x6 1x14 }
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="AftercastDown", job="aftercast-never"}', value: 1 }
          - { labels: '{alertname="AftercastDown", job="aftercast-died"}', value: 1 }
          - { labels: '{alertname="AftercastDown", job="renamed"}', value: 1 }
