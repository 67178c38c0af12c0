# From a values file to a verdict.
gateway:
  models:
    medgemma:
      endpoint: http://vllm.models:8000/v1
      model: google/medgemma-27b-it
data:
  existingClaim: benchmarks
evaluations:
  release:
    model: medgemma
    args: [chexpercept, /data/chexpercept]
    policy: |
      require:
        - {metric: detection_sensitivity, at_least: 0.8}
