"""Where images are kept: a folder, or any store for which a plug-in registers a URL scheme."""

from cxrgate.sources.base import ImageSource, ImageVersion

__all__ = ["ImageSource", "ImageVersion"]
