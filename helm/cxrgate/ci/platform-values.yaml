# A private registry, ids that the platform assigns, and a workload identity.
fullnameOverride: radiology
image:
  repository: registry.example/imaging/cxrgate
  tag: "0.1.0-2"
imagePullSecrets: [{name: registry}]
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
gateway:
  models:
    claude:
      provider: bedrock
      region: eu-central-1
  serviceAccountName: bedrock
  podLabels: {team: radiology}
  podAnnotations: {sidecar.istio.io/inject: "false"}
  nodeSelector: {kubernetes.io/arch: amd64}
  podDisruptionBudget:
    enabled: false
networkPolicy:
  enabled: false
