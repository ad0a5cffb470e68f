# docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  kpserve:
    image: kpserve:cuda
    build:
      args:
        DEVICE: cuda
        CUDA: # from your shell, if set
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
