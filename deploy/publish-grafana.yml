# Opens Grafana to this host only:
#   docker compose -f docker-compose.yml -f deploy/publish-grafana.yml --profile monitoring up -d
services:
  grafana:
    ports: ["127.0.0.1:3000:3000"]
