# docker compose -f compose.yaml -f compose.gpu.yaml up --scale client=100
#
# The server gets a GPU and the CUDA image. Clients keep the CPU image, which needs less memory.

services:
  server:
    image: fedsiege:${FEDSIEGE_TORCH:-cuda}
    build:
      args:
        TORCH: ${FEDSIEGE_TORCH:-cuda} # or a release such as cu126, for an older GPU or driver
    environment:
      # With device=cuda, a GPU that torch cannot use is an error, not a slow run.
      FEDSIEGE_OVERRIDES: device=cuda clients.population=auto clients.settle=20 clients.join_timeout=900 ${FEDSIEGE_OVERRIDES:-}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  client:
    build:
      dockerfile: deploy/Dockerfile
      args:
        BASE: ${FEDSIEGE_BASE:-python:3.12-slim}
