"""The cxrgate gateway: one gRPC protocol in front of any chest X-ray model. Its Python modules are private."""
