"""Read a stream that may be compressed, without holding more of it than the limit allows."""

import gzip
import io
import lzma
import os
import zlib
from contextlib import suppress
from typing import IO

from jevfold.core.limits import MAX_BYTES
from jevfold.errors import InputError

_XZ, _GZIP = b"\xfd7zXZ\x00", b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20
_UNMEASURED_BYTES = 64_000_000


def unpacked(stream: IO[bytes]) -> bytes:
    with suppress(io.UnsupportedOperation):  # a stream in memory has no descriptor
        _check_size(os.fstat(stream.fileno()).st_size)
    data = _read_up_to(stream, MAX_BYTES)
    _check_size(len(data))
    if not data.startswith((_XZ, _GZIP)):
        return data
    opened = lzma.LZMAFile if data.startswith(_XZ) else gzip.open
    try:
        with opened(io.BytesIO(data)) as inner:
            data = _read_up_to(inner, min(_UNMEASURED_BYTES, MAX_BYTES))
            if inner.read(1) or len(data) > MAX_BYTES:
                _check_size(inner.seek(MAX_BYTES + 1))  # seeking unpacks, and keeps nothing
                inner.seek(0)
                data = inner.read()
    except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"it cannot be unpacked: {error}") from error
    return data


def packed(data: bytes, suffix: str) -> bytes:
    if suffix == ".xz":
        return lzma.compress(data, preset=1)
    return gzip.compress(data, mtime=0) if suffix == ".gz" else data


def _read_up_to(stream: IO[bytes] | io.BufferedIOBase, size: int) -> bytes:
    """All, or a little more than the size. One large read would reserve that much memory."""
    buffer = io.BytesIO()
    while buffer.tell() <= size and buffer.write(stream.read(_CHUNK_BYTES)):
        pass
    return buffer.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
