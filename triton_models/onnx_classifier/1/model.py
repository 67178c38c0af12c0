from onnx_model import OnnxModel


class TritonPythonModel(OnnxModel):
    """Triton looks for this name."""
