# Each night's run is held against the release's. Data and results share one claim.
gateway:
  models:
    medgemma:
      endpoint: http://vllm.models:8000/v1
      model: google/medgemma-27b-it
data:
  existingClaim: radiology
results:
  existingClaim: radiology
  subPath: cxrgate
evaluations:
  release:
    model: medgemma
    args: [chexpercept, /data/chexpercept]
  nightly:
    model: medgemma
    args: [chexpercept, /data/chexpercept]
    schedule: "0 2 * * *"
    timeZone: Europe/Berlin
    baseline: release
    policy:
      require:
        - {metric: depth, no_worse_than_baseline_by: 0.1}
