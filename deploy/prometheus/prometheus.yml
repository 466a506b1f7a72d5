global:
  scrape_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: aftercast
    authorization:
      credentials_file: /run/secrets/prometheus_key
    static_configs:
      - targets: ["api:8000"]

  # The dashboard and the alerts on forecasts need a job like this for each collection.
  # - job_name: aftercast-NAME
  #   metrics_path: /v1/collections/NAME/metrics
  #   honor_labels: true
  #   authorization:
  #     credentials_file: /run/secrets/prometheus_key
  #   static_configs:
  #     - targets: ["api:8000"]
