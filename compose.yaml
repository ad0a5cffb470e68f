# Serves the demo on http://127.0.0.1:8000. See docs/deployment.md.
#
#   docker compose up --detach --wait
#   KEY=$(docker compose exec -T kpserve cat /data/store/api.key)
#   curl http://127.0.0.1:8000/answer -H "Authorization: Bearer $KEY" \
#     -H 'Content-Type: application/json' -d '{"question": "What is the capital of Germany?"}'
name: kpserve

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotates, unlike the default

services:
  kpserve:
    <<: *service
    image: kpserve:cpu
    pull_policy: never
    build:
      context: .
      dockerfile: docker/Dockerfile
    environment: # those without a value come from your shell
      KPSERVE_DEMO: ${KPSERVE_DEMO:-true}
      KPSERVE_API_KEY:
      KPSERVE_READ_KEY:
      KPSERVE_THREADS:
      KPSERVE_MAX_QUEUE:
    ports: ["127.0.0.1:${KPSERVE_PORT:-8000}:8000"]
    volumes: ["data:/data"]
    stop_grace_period: 90s # to drain, and then save the index

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./docker/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./docker/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.3.1
    environment: # anyone on this machine can look, and nobody can log in
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/kpserve.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./docker/monitoring/grafana-datasource.yml:/etc/grafana/provisioning/datasources/kpserve.yml:ro
      - ./docker/monitoring/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/kpserve.yml:ro
      - ./docker/monitoring/dashboard.json:/etc/grafana/dashboards/kpserve.json:ro

volumes:
  data:
  metrics:
