# A fixed-label classifier on Triton, with every setting spelt out. Only `endpoint` is required.
#   cxrgate run classify labels.csv --images images/ --config examples/triton-classifier.yaml --model densenet
models:
  densenet:
    endpoint: triton://127.0.0.1:8001  # the gRPC port; tritons:// for TLS
    model: onnx_classifier             # Triton's name for it
    triton:
      kind: classifier
      version: 1                       # default: the latest
      input: pixel_values
      output: logits
      layout: chw                      # chw, hwc, hw, or png for a model that takes a file
      channels: 3
      batch_size: 16
      activation: sigmoid              # none if the model already returns probabilities
      labels: [Atelectasis, Cardiomegaly, Effusion, "", Pneumothorax]  # "" marks a slot to ignore
    preprocess:
      shorter_side: 256                # resize, then crop the centre to `size`
      size: [224, 224]                 # height, width
      fit: crop                        # stretch, crop or pad
      interpolation: bilinear
      input_range: [0, 1]              # what black and white become; TorchXRayVision wants [-1024, 1024]
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
      channel_order: rgb
