# Each of up to four replicas may make 150 calls a minute, and drains for 930 seconds.
gateway:
  models:
    medgemma:
      endpoint: http://vllm.models:8000/v1
      model: google/medgemma-27b-it
      requests_per_minute: 600
      timeout_seconds: 900
  autoscaling:
    enabled: true
    minReplicas: 1
    maxReplicas: 4
  podDisruptionBudget:
    maxUnavailable: 50%
