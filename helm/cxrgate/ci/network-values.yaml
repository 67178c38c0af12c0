# One more namespace may call the gateway, which may reach only the models' namespace.
gateway:
  models:
    medgemma:
      endpoint: http://vllm.models:8000/v1
      model: google/medgemma-27b-it
networkPolicy:
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: notebooks}
  gatewayEgress:
    - ports: [{port: 8000, protocol: TCP}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: models}
