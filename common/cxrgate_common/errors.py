"""The errors that both programs raise and catch. A message is one sentence with the cause and, where known, the fix."""


class GatewayError(Exception):
    """The base of the gateway's errors, and of those from the image decoding that the evaluator shares with it."""


class ImageError(GatewayError):
    """The bytes hold no picture that can be rendered. The message reads well after "<file name>: "."""
