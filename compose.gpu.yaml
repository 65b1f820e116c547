# docker compose -f compose.yaml -f compose.gpu.yaml up --scale client=100
#
# The server gets a GPU and the CUDA image. Clients keep the CPU image, which needs less memory.

services:
  server:
    image: fedsiege:cuda
    build:
      args:
        TORCH: cuda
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
