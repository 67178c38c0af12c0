"""The baseline as a vendor would sell it, on LitServe: it takes a file, and gives scores out of 100 or a refusal."""

import base64
import io
import sys

import litserve
import numpy as np
import pydicom
from models import LABELS, baseline
from PIL import Image


class Product(litserve.LitAPI):
    def decode_request(self, request):
        data = request["file"].file.read() if "file" in request else base64.b64decode(request["input"]["image"])
        if data[128:132] == b"DICM":
            return Image.fromarray(pydicom.dcmread(io.BytesIO(data)).pixel_array)
        return Image.open(io.BytesIO(data))

    def predict(self, image):
        pixels = np.asarray(image.convert("L").resize((128, 128), Image.Resampling.BILINEAR))
        return baseline((pixels / 255).astype(np.float32)[None, None])[0] if np.ptp(pixels) else None

    def encode_response(self, scores):
        if scores is None:
            return {"rejection": {"reason": "The image is blank"}}
        findings = [{"name": name, "score": 100 * float(score)} for name, score in zip(LABELS, scores, strict=True)]
        return {"findings": findings, "product": {"version": "3.1"}}


if __name__ == "__main__":
    server = litserve.LitServer(Product(), accelerator="cpu", devices=1)
    server.run(host="127.0.0.1", port=int(sys.argv[1]), generate_client_file=False, log_level="warning")
