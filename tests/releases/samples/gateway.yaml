# Every key of a gateway config. Only `chat` is called, at the address that a test puts in place of CHAT_URL.
listen: 127.0.0.1:50051
health_listen: 127.0.0.1:50052
metrics_listen: 127.0.0.1:9090
tls: {cert_file: tls.crt, key_file: tls.key, client_ca_file: ca.crt}
tokens: [{env: STUDY_TOKEN}, {file: token.txt}]
allow_unauthenticated: false
replicas: 2
drain_seconds: 30
max_connection_age_seconds: 60
models:
  chat:
    endpoint: CHAT_URL
    model: served-name
    api_key: {env: STUDY_KEY}
    headers: {x-team: radiology, x-secret: {env: STUDY_KEY}}
    timeout_seconds: 60
    max_attempts: 2
    max_concurrency: 4
    requests_per_minute: 60000
    usd_per_million_tokens: {input: 2.0, output: 8.0}
    image_detail: high
    image_max_side: 16
    max_tokens_field: max_completion_tokens
    score_method: stated_probability
    extra_body: {top_p: 0.9}
  low: {endpoint: "https://127.0.0.1:1/v1", ca_file: ca.crt, image_detail: low, max_tokens_field: max_tokens}
  auto: {endpoint: "http://127.0.0.1:1/v1", image_detail: auto, max_tokens_field: auto, score_method: auto}
  original: {endpoint: "http://127.0.0.1:1/v1", image_detail: original, score_method: token_probability}
  azure: {provider: azure, endpoint: "https://127.0.0.1:1", api_version: 2024-10-21}
  gemini: {provider: gemini}
  anthropic: {provider: anthropic}
  bedrock: {provider: bedrock, region: us-east-1}
  classifier:
    endpoint: triton://127.0.0.1:1
    triton:
      kind: classifier
      version: 1
      input: image
      output: logits
      layout: chw
      channels: 3
      batch_size: 8
      labels: [Effusion, "", Nodule]
      activation: sigmoid
    preprocess:
      size: [224, 224]
      fit: crop
      shorter_side: 256
      interpolation: bicubic
      input_range: [0, 1]
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
      channel_order: bgr
  zero_shot:
    endpoint: tritons://127.0.0.1:1
    triton: {kind: zero_shot, findings_input: findings, layout: png, activation: none}
    preprocess: {size: 224, fit: pad, interpolation: lanczos, mean: 0.5, std: 0.5, channel_order: rgb}
  segmenter:
    endpoint: triton://127.0.0.1:1
    triton: {kind: segmenter, layout: hwc, channels: 1, activation: softmax, mask_threshold: 0.4, background_channel: true}
    preprocess: {fit: stretch, interpolation: nearest}
  vlm:
    endpoint: triton://127.0.0.1:1
    triton: {kind: vlm, chat_template: template.jinja}
  box: {endpoint: "triton://127.0.0.1:1", triton: {layout: hw}, preprocess: {interpolation: box}}
  bilinear: {endpoint: "triton://127.0.0.1:1", preprocess: {interpolation: bilinear}}
