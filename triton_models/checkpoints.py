"""Loads a transformers model by hub name or folder, and names exactly what was loaded."""

import hashlib
from pathlib import Path
from typing import Any


def load_checkpoint(auto_class: str, checkpoint: str) -> tuple[Any, Any, dict[str, Any]]:
    """Returns the model, its processor, and the start of a description."""
    import torch
    import transformers

    device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
    model = getattr(transformers, auto_class).from_pretrained(checkpoint, dtype=dtype).to(device).eval()
    processor = transformers.AutoProcessor.from_pretrained(checkpoint)
    return model, processor, {"checkpoint": checkpoint, "revision": revision(checkpoint)}


def revision(checkpoint: str) -> str:
    """A name or a folder can come to hold other weights, and a resumed run must notice."""
    from transformers.utils import cached_file

    if not Path(checkpoint).is_dir():
        # The hub's cache names a snapshot's folder after its commit.
        return Path(cached_file(checkpoint, "config.json", local_files_only=True)).parent.name
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, Path(checkpoint).iterdir())):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return f"sha256:{digest.hexdigest()}"
