# A vision-language model on Triton's vLLM backend.
#   cxrgate run chexpercept DIR --config examples/triton-vllm.yaml --model medgemma
#
# On the server, medgemma/config.pbtxt holds
#   backend: "vllm"
#   instance_group [{ count: 1, kind: KIND_MODEL }]
# and medgemma/1/model.json holds the engine's arguments. CheXpercept shows up to 7 images in a conversation:
#   {"model": "google/medgemma-4b-it", "limit_mm_per_prompt": {"image": 7}}
models:
  medgemma:
    endpoint: triton://127.0.0.1:8001
    triton:
      # The backend takes a raw prompt, so the gateway renders the model's chat template. This is the model's
      # folder, relative to this file. It needs the template and tokenizer_config.json, not the weights.
      chat_template: medgemma-4b-it
