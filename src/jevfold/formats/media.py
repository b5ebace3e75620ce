"""What images and documents cost. Where the size cannot be known, the estimate is the cap."""

import base64
import binascii
import io
import math
import re

_PATCH_PIXELS = 28
_MAX_IMAGE_TOKENS = 4784
_PDF_PAGE_TOKENS = 4500  # the page's text and its picture
_PDF_BYTES_PER_PAGE = 50_000  # for files whose page objects are compressed
_PDF_PAGE = re.compile(rb"/Type\s{0,9}/Page\b")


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
