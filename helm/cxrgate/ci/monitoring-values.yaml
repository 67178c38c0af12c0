# Prometheus scrapes the gateway and a Triton with no GPU.
triton:
  enabled: true
  gpus: 0
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
networkPolicy:
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
