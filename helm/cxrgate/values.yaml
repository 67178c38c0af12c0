# docs/kubernetes.md explains these, and ci/ has a small example of each feature.

# For a parent chart's `condition`.
enabled: true
fullnameOverride: ""
# On every resource and pod.
commonLabels: {}

# Build it from the Dockerfile and push it to your registry.
image:
  repository: cxrgate
  # By default the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For every pod. Where the platform assigns ids, as OpenShift does, set each to false or null.
# These defaults are in the templates, since here they would override a parent chart's nulls.
# podSecurityContext:
#   runAsUser: 10001
#   runAsGroup: 10001
#   fsGroup: 10001

# Each becomes a Job, or with `schedule` a CronJob.
evaluations: {}
#  release:
#    model: medgemma
#    # What would follow `cxrgate run`, less the model.
#    args: [chexpercept, /data/chexpercept, --concurrency, "32"]
#    # Any text. Changing it starts a new Job, as for new weights at an unchanged address.
#    version: "2026-03"
#    # Several need results.url, or a results volume that is ReadWriteMany.
#    shards: 1
#    # Text, as from --set-file, or YAML. Without one there is a report and no gate.
#    policy: |
#      require:
#        - {metric: depth, path: revision_free, at_least: 1.5}
#    # A run's name, or an evaluation's for its newest run that passed.
#    baseline: release
#    # The report's study file, as text or YAML.
#    study: {intended_use: Checking outlines before a radiologist sees them.}
#    schedule: "0 2 * * *"
#    timeZone: Europe/Berlin
#    suspend: false
#    # When a missed run is reported. By default two hours after a day, a week or a month, as the schedule has it.
#    overdueSeconds: 93600
#    # Any keys of `evaluator` below, for this evaluation alone.
#    evaluator: {resources: {limits: {memory: 8Gi}}}
#  live:
#    # The arguments follow `cxrgate import`, and there is no model.
#    import: true
#    args: [classify, /data/live.csv, /data/live-scores.csv]
#    # Instead of a policy. The reference is named as a baseline is.
#    monitor: {reference: release, by: week}

# Benchmark files, mounted read-only at /data in evaluations. Not needed if they are all in S3.
data:
  existingClaim: ""

# The database and the reports, mounted at /results. A claim that the chart made outlives `helm uninstall`.
results:
  # s3://BUCKET/PREFIX, instead of a volume. It is reached with the credentials under `evaluator`.
  url: ""
  existingClaim: ""
  subPath: ""
  storageClassName: ""
  accessMode: ReadWriteOnce
  size: 10Gi
  retention:
    # Older runs are deleted, but for baselines, references and each evaluation's newest verdict. 0 keeps all.
    days: 0
    schedule: "0 12 * * *"
    # More runs to spare, named as a baseline is.
    keep: []

evaluator:
  # Whether `helm upgrade` repeats an evaluation that has finished, though nothing about it has changed.
  repeatOnUpgrade: true
  # For each shard. Evictions are not counted.
  retries: 6
  # How long each try waits for the gateway and the model to come up.
  waitSeconds: 600
  # A Job that is still going after this long fails.
  deadlineSeconds: 86400
  # For a PACS or S3. Each Secret of `secretFiles` is mounted at /etc/cxrgate/secrets/NAME.
  env: []
  envFrom: []
  secretFiles: []
  # For a cloud's workload identity.
  serviceAccountName: ""
  extraVolumes: []
  extraVolumeMounts: []
  # Each gets the restricted securityContext, under its own.
  initContainers: []
  priorityClassName: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  jobAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateway:
  # The `models` of a gateway config. Rate limits are for all replicas together.
  models: {}
  #  medgemma:
  #    endpoint: http://vllm.models:8000/v1
  #    model: google/medgemma-27b-it
  #    api_key: {env: VLLM_KEY}
  replicas: 2
  # For backends' keys. Each Secret of `secretFiles` is mounted at /etc/cxrgate/secrets/NAME.
  env: []
  envFrom: []
  secretFiles: []
  tokens:
    # Without one, the chart makes a Secret with a random token.
    existingSecret: ""
    # The gateway accepts the token under each key. Evaluations send the first.
    keys: [token]
  tls:
    # With tls.crt, tls.key and ca.crt. The certificate must name NAME-gateway.NAMESPACE.svc.
    existingSecret: ""
    # Turns on mutual TLS: the evaluations' tls.crt and tls.key, and the ca.crt that all clients must chain to.
    clientSecret: ""
  autoscaling:
    enabled: false
    minReplicas: 2
    # Rate limits are divided by this, so that they hold at any size.
    maxReplicas: 6
    targetCPUUtilizationPercentage: 70
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  # For a cloud's workload identity.
  serviceAccountName: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

triton:
  enabled: false
  # The Dockerfile's `triton` target.
  image:
    repository: cxrgate-triton
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  # Loaded at start, and offered by the gateway under the same names.
  models: [baseline, lung_baseline]
  # The image's own. Set /models where the model volume is a repository.
  repository: /opt/cxrgate/triton_models
  # Weights or a repository, mounted read-only at /models.
  modelVolume:
    existingClaim: ""
  gpus: 1
  runtimeClassName: ""
  sharedMemory: 1Gi
  extraArgs: []
  env: []
  resources:
    requests: {cpu: "2", memory: 8Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A small server with each evaluation's verdict, for Prometheus.
metrics:
  enabled: false
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 512Mi}

# Alerts on those metrics, as the ServiceMonitor labels them.
prometheusRule:
  enabled: false
  labels: {}
  # On every alert, besides or instead of `severity: warning`.
  alertLabels: {}

# Each verdict is posted to the URL in this Secret. It needs a rule in networkPolicy.evaluatorEgress.
webhook:
  existingSecret: ""
  key: url

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

networkPolicy:
  enabled: true
  # Peers that serve DNS, if not the pods of kube-system or openshift-dns. NodeLocal DNSCache needs an ipBlock.
  dns: []
  # Peers that may call the gateway, besides this release's evaluations.
  clients: []
  # Peers that may scrape, once the ServiceMonitor is on.
  scrapers:
    - namespaceSelector: {}
  # Egress rules. Given any, the gateway reaches only these, DNS and this release's Triton.
  gatewayEgress: []
  # Egress rules for a PACS, S3 or the webhook. Evaluations otherwise reach only the gateway and DNS.
  evaluatorEgress: []
