# docker compose up --scale client=100
#
# The federation is as large as the number of clients that join, and the run lands in ./runs.
# docs/reference/deployment.md lists the variables.

name: fedsiege

x-fedsiege: &fedsiege
  image: ${FEDSIEGE_IMAGE:-fedsiege:local}
  pull_policy: never
  init: true
  # Root only until as-owner has become the owner of the mounted folder. KILL lets init pass
  # signals on to that user's process.
  user: "0:0"
  entrypoint:
    - sh
    - -ec
    - |
      if [ "$$1" = server ]; then
        # The clients read the join token from the volume that they share with the server.
        [ -s /token/token ] || (umask 077; head -c 30 /dev/urandom | base64 >/token/token)
        # `up` starts the server before any client. So if clients are running, the server has been
        # restarted in the middle of their run, and continues it.
        if timeout 5 getent hosts client. >/dev/null; then export FEDSIEGE_RESUME=true; fi
      fi
      export FEDSIEGE_TOKEN="$${FEDSIEGE_TOKEN:-$$(cat /token/token)}"
      exec as-owner fedsiege "$$@"
    - entrypoint
  cap_drop: [ALL]
  cap_add: [SETUID, SETGID, KILL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *fedsiege
    build:
      dockerfile: deploy/Dockerfile
      args:
        BASE: ${FEDSIEGE_BASE:-python:3.12-slim}
        EXTRAS: ${FEDSIEGE_EXTRAS:-}
    command:
      - server
      - --listen=0.0.0.0:50051
      - --metrics=0.0.0.0:9464
    environment:
      FEDSIEGE_EXPERIMENT: ${FEDSIEGE_EXPERIMENT:-compose}
      FEDSIEGE_OVERRIDES: clients.population=auto clients.settle=20 clients.join_timeout=900 ${FEDSIEGE_OVERRIDES:-}
      FEDSIEGE_RESUME:
      FEDSIEGE_CACHE: /work/data/cache
      FEDSIEGE_PLUGIN:
      FEDSIEGE_TOKEN:
    volumes:
      - ${FEDSIEGE_FOLDER:-.}:/work
      - token:/token
    networks: [default, federation]
    ports:
      - 127.0.0.1:${FEDSIEGE_METRICS_PORT:-9464}:9464
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/50051"]
      interval: 5s
      timeout: 30s
      start_period: 1h # a data set may have to be downloaded first

  client:
    <<: *fedsiege
    command: [client, "--server=server:50051", --wait=300]
    environment:
      FEDSIEGE_PLUGIN:
      FEDSIEGE_TOKEN:
    volumes:
      - ${FEDSIEGE_FOLDER:-.}:/work:ro # for plugins; shards come from the server
      - token:/token:ro
    networks: [federation]
    depends_on:
      server:
        condition: service_healthy # so that a mistake in the experiment starts no client
    deploy:
      replicas: 10

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
    ports:
      - 127.0.0.1:${FEDSIEGE_PROMETHEUS_PORT:-9090}:9090

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/fedsiege.json
    volumes:
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
    ports:
      - 127.0.0.1:${FEDSIEGE_GRAFANA_PORT:-3000}:3000
    depends_on: [prometheus]

volumes:
  token:

networks:
  federation:
    internal: true # no route from a client to the outside
