# cxrgate serve --config examples/gateway.yaml
# Every key is described in docs/gateway.md. Relative paths start from this file's folder.
listen: 127.0.0.1:50051
metrics_listen: 127.0.0.1:9464

# To serve other machines, listen on 0.0.0.0 and add:
# tls: {cert_file: tls/gateway.crt, key_file: tls/gateway.key}
# tokens:
#   - {env: CXRGATE_GATEWAY_TOKEN}

models:
  # Any OpenAI-compatible server, such as vLLM.
  medgemma:
    endpoint: http://127.0.0.1:8000/v1
    model: google/medgemma-27b-it

  # Triton, on its gRPC port.
  zero_shot:
    endpoint: triton://127.0.0.1:8001

  # A vendor's endpoint, behind the hospital's certificate authority.
  # vendor:
  #   endpoint: https://cxr.vendor.example/v1
  #   api_key: {file: secrets/vendor-key}
  #   headers: {X-Site: north}
  #   ca_file: tls/hospital-ca.pem
  #   requests_per_minute: 600

  # A hosted provider: azure, gemini, bedrock or anthropic. The prices are placeholders.
  # hosted:
  #   provider: azure
  #   endpoint: https://RESOURCE.openai.azure.com
  #   model: DEPLOYMENT
  #   api_key: {env: AZURE_API_KEY}
  #   image_detail: high
  #   usd_per_million_tokens: {input: 2.0, output: 8.0}
