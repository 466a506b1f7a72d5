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
