# See docs/operations.md. Passwords come from .env, and none has a default.
name: aftercast

x-aftercast: &aftercast
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *aftercast
  restart: unless-stopped
  # Any further AFTERCAST_* settings, which the API and the workers must share.
  env_file: [{ path: aftercast.env, required: false }]
  environment:
    # Outranks aftercast.env: the published port and Prometheus lead here. See PUBLISH_ON.
    AFTERCAST_PORT: 8000
    AFTERCAST_DATABASE_URL: postgresql://aftercast@postgres:5432/aftercast
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}
    AFTERCAST_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, in letters and digits}@redis:6379/0
  volumes: ["data:/data", "models:/cache"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  api:
    <<: *service
    command: [serve, --host, 0.0.0.0]
    ports: ["${PUBLISH_ON:-127.0.0.1:8000}:8000"]

  worker:
    <<: *service
    command: [worker]
    healthcheck: { disable: true }
    cpu_shares: 128

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: aftercast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, aftercast]
      interval: 3s
      retries: 20

  # It only wakes workers. The jobs are in PostgreSQL, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s
      retries: 20

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [prometheus_key]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    # Checked here, since Compose would demand the variable even when this profile is off.
    entrypoint:
      - sh
      - -c
      - ': "$${GF_SECURITY_ADMIN_PASSWORD:?set GRAFANA_PASSWORD in .env}"; exec /run.sh'
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      - ./deploy/grafana:/var/lib/grafana/dashboards:ro
      - ./deploy/provisioning:/etc/grafana/provisioning:ro
      - grafana:/var/lib/grafana

  # docker compose run --rm evaluate
  evaluate:
    <<: *aftercast
    profiles: [evaluate]
    command: [backtest, /input]
    healthcheck: { disable: true }
    volumes: ["${EVALUATE_INPUT:-./input}:/input:ro", "models:/cache"]

secrets:
  prometheus_key: { environment: PROMETHEUS_KEY }

volumes:
  data:
  models:
  postgres:
  prometheus:
  grafana:
