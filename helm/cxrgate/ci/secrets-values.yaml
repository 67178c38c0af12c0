# Mutual TLS, two tokens and backends' keys, all from Secrets that exist.
gateway:
  models:
    vendor:
      endpoint: https://vendor.example/v1
      api_key: {env: VENDOR_KEY}
      headers:
        x-tenant: {file: /etc/cxrgate/secrets/vendor/tenant}
  env:
    - name: VENDOR_KEY
      valueFrom:
        secretKeyRef: {name: vendor, key: key}
  secretFiles: [vendor]
  tokens:
    existingSecret: gateway-tokens
    keys: [evaluations, analysts]
  tls:
    existingSecret: gateway-tls
    clientSecret: evaluator-tls
