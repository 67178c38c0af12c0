# Data and results in S3, a weekly watch on live scores, alerts, a webhook and 90 days' retention.
commonLabels: {team: radiology}
gateway:
  models:
    classifier:
      endpoint: triton://triton.models:8001
evaluations:
  release:
    model: classifier
    args: [classify, s3://studies/labels.csv, --images, s3://studies/images]
    shards: 3
    policy: |
      require:
        - {metric: mauroc, at_least: 0.8}
    evaluator:
      jobAnnotations: {argocd.argoproj.io/sync-wave: "1"}
  live:
    import: true
    args: [classify, s3://live/studies.csv, s3://live/scores.csv]
    monitor: {reference: release, by: week}
    schedule: "0 2 * * 1"
results:
  url: s3://results/cxrgate
  retention: {days: 90}
evaluator:
  # With AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.
  envFrom:
    - secretRef: {name: s3}
metrics: {enabled: true}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
webhook: {existingSecret: chat}
networkPolicy:
  evaluatorEgress:
    - ports: [{port: 443, protocol: TCP}]
      to:
        - ipBlock: {cidr: 192.0.2.0/24}
