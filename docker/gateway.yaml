# The gateway's config in compose.yaml.
listen: 0.0.0.0:50051
tokens:
  - env: CXRGATE_GATEWAY_TOKEN
models:
  baseline:
    endpoint: triton://triton:8001
  lung_baseline:
    endpoint: triton://triton:8001
