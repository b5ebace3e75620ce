"""Images, documents and sound, and what they cost. An unknown size counts as the largest."""

import base64
import binascii
import io
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from jevfold.formats.fields import Fields

_KINDS = {
    "image_url": "image",
    "input_image": "image",
    "computer_screenshot": "image",
    "file": "document",
    "input_file": "document",
    "input_audio": "audio",
}
_URL_KEYS = ("url", "image_url", "file_data", "file_url", "audio_url", "data")
_AUDIO_CHARS_PER_TOKEN = 1000  # about ten tokens for a second of compressed speech

_PATCH_PIXELS = 28
_MAX_IMAGE_TOKENS = 4784
_PDF_PAGE_TOKENS = 4500  # the page's text and its picture
_PDF_BYTES_PER_PAGE = 50_000  # for files whose page objects are compressed
_PDF_PAGE = re.compile(rb"/Type\s{0,9}/Page\b")


class Attachment(NamedTuple):
    kind: str
    url: str
    """A link, a data URL or bare base64. Empty for a file that was uploaded."""

    @property
    def media_type(self) -> str | None:
        """Only a data URL has one."""
        return self.url[5:200].partition(";")[0] if self.url.startswith("data:") else None

    @property
    def data(self) -> str:
        if self.url.startswith("data:"):
            return self.url.partition(",")[2]
        return "" if self.url.startswith("http") else self.url

    def tokens(self) -> int:
        if self.kind == "audio":
            return 1 + len(self.url) // _AUDIO_CHARS_PER_TOKEN
        return image_tokens(self.data) if self.kind == "image" else pdf_tokens(self.data)


def media_of(block: Fields) -> Attachment | None:
    type = str(block.get("type"))
    if type not in _KINDS:
        return None
    inner = block.get(type)  # Chat Completions wrap the fields once more
    fields = inner if isinstance(inner, Mapping) else block
    urls = (url for key in _URL_KEYS if isinstance(url := fields.get(key), str))
    return Attachment(_KINDS[type], next(urls, ""))


def image_tokens(data: object) -> int:
    import imagesize  # type: ignore[import-untyped, unused-ignore]

    width, height = imagesize.get(io.BytesIO(_decoded(data)))
    if width <= 0 or height <= 0:
        return _MAX_IMAGE_TOKENS
    patches = math.ceil(width / _PATCH_PIXELS) * math.ceil(height / _PATCH_PIXELS)
    return min(patches, _MAX_IMAGE_TOKENS)


def pdf_tokens(data: object) -> int:
    pdf = _decoded(data)
    return _PDF_PAGE_TOKENS * (len(_PDF_PAGE.findall(pdf)) or 1 + len(pdf) // _PDF_BYTES_PER_PAGE)


def _decoded(data: object) -> bytes:
    try:
        return base64.b64decode(data) if isinstance(data, str) else b""
    except (binascii.Error, ValueError):
        return b""
