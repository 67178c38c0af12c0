"""Models on NVIDIA Triton, over its native gRPC protocol."""
