"""Makes the body of a request from a client's files. It holds no original header or file name."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import httpx
import orjson
import pybase64

from cxrgate_common import imaging
from cxrgate_common.errors import ImageError
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.rest.config import RequestOptions
from cxrgate_gateway.backends.rest.json_body import place_images
from cxrgate_gateway.errors import BackendError

_JPEG_QUALITY = 95
_SUFFIXES = {"png": "png", "jpeg": "jpg", "dicom": "dcm"}
_VIEW_ORDER = (pb.VIEW_FRONTAL, pb.VIEW_UNSPECIFIED, pb.VIEW_LATERAL)


@dataclass(frozen=True, slots=True)
class LoneImage:
    """Stands for a `pb.Image`, which would hold a copy of the file for as long as the call lasts."""

    data: bytes
    view: pb.View.ValueType = pb.VIEW_UNSPECIFIED


Images = Sequence[pb.Image | LoneImage]


class StudyImageError(ImageError):
    """An unreadable image, with its place in the study."""

    def __init__(self, cause: ImageError, place: int) -> None:
        super().__init__(str(cause))
        self.place = place


@dataclass(frozen=True, slots=True)
class Upload:
    content_type: str
    body: bytes
    warnings: tuple[str, ...]


def make_upload(images: Images, options: RequestOptions, max_side: int | None) -> Upload:
    warnings: list[str] = []
    encoder = _Encoder(options, max_side)
    files: dict[str, list[imaging.Encoded]] = {}
    for field, place in _arrange([image.view for image in images], options, warnings):
        try:
            file = encoder.encode(images[place])
        except ImageError as error:
            raise StudyImageError(error, place) from None
        files.setdefault(field, []).append(file)
        warnings += file.warnings
    if options.image == "raw":
        content_type, body = file.media_type, file.data
    else:
        content_type, body = _as_json(files, options) if options.is_json else _as_form(files, options)
    return Upload(content_type, body, tuple(dict.fromkeys(warnings)))


def _arrange(views: Sequence[pb.View.ValueType], options: RequestOptions, warnings: list[str]) -> list[tuple[str, int]]:
    """The field and place of each image to send, frontal ones first."""
    places = sorted(range(len(views)), key=lambda place: _VIEW_ORDER.index(views[place]))
    if options.lateral_field is None:
        return [(options.field, place) for place in places]
    if len(views) > 1 and pb.VIEW_UNSPECIFIED in views:
        raise BackendError(
            pb.FAILURE_KIND_REJECTED,
            "An image of this study has no known view, and request.lateral_field needs to tell frontal from lateral; "
            "add a view column to the label file.",
        )
    arranged = []
    for field, name in ((options.field, "frontal"), (options.lateral_field, "lateral")):
        own = [place for place in places if (views[place] == pb.VIEW_LATERAL) == (name == "lateral")]
        if len(own) > 1 and not options.holds_many(field):
            warnings.append(f"the study has several {name} images and the model takes one, so the first was sent.")
            del own[1:]
        arranged += [(field, place) for place in own]
    return arranged


class _Encoder:
    def __init__(self, options: RequestOptions, max_side: int | None) -> None:
        self._options, self._max_side = options, max_side
        if options.format == "dicom":
            from cxrgate_common.imaging.dicom.copying import StudyCopier

            self._copier = StudyCopier()

    def encode(self, image: pb.Image | LoneImage) -> imaging.Encoded:
        if self._options.format == "dicom":
            position = "LATERAL" if image.view == pb.VIEW_LATERAL else self._options.view_position
            return self._copier.copy(image.data, position)
        media_type = f"image/{self._options.format}"
        encoded = imaging.encode_for_chat(image.data, self._max_side)
        if encoded.media_type == media_type:
            return encoded
        pixels = imaging.render(encoded.data).pixels
        if self._options.format == "png":
            return imaging.Encoded(imaging.encode_png(pixels), media_type, encoded.warnings)
        from PIL import Image

        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=_JPEG_QUALITY)
        return imaging.Encoded(file.getvalue(), media_type, encoded.warnings)


def _as_json(files: dict[str, list[imaging.Encoded]], options: RequestOptions) -> tuple[str, bytes]:
    def text(file: imaging.Encoded) -> str:
        prefix = f"data:{file.media_type};base64," if options.image == "data_url" else ""
        return prefix + pybase64.b64encode_as_string(file.data)

    body = place_images(options.extra, {field: list(map(text, own)) for field, own in files.items()})
    return "application/json", orjson.dumps(body)


def _as_form(files: dict[str, list[imaging.Encoded]], options: RequestOptions) -> tuple[str, bytes]:
    named = [(field, file) for field, own in files.items() for file in own]
    parts = [
        (field, (f"image{number}.{_SUFFIXES[options.format]}", file.data, file.media_type))
        for number, (field, file) in enumerate(named, 1)
    ]
    extra = {
        name: value if isinstance(value, str) else orjson.dumps(value).decode() for name, value in options.extra.items()
    }
    form = httpx.Request("POST", "/", data=extra, files=parts)
    return form.headers["content-type"], form.read()
