apiVersion: 1
providers:
  - name: Aftercast
    type: file
    options:
      path: /var/lib/grafana/dashboards
