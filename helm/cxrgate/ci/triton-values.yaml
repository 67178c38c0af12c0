# Triton on a GPU node, with an ONNX classifier from a volume.
triton:
  enabled: true
  models: [onnx_classifier]
  modelVolume:
    existingClaim: weights
  env:
    - {name: CXRGATE_ONNX_CLASSIFIER_FILE, value: /models/chexnet/model.onnx}
  runtimeClassName: nvidia
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
gateway:
  models:
    onnx_classifier:
      timeout_seconds: 60
