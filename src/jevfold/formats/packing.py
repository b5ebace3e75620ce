"""Read what is compressed with xz, gzip or zstd."""

import gzip
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import IO

from jevfold.errors import InputError

_XZ, _GZIP, _ZSTD = b"\xfd7zXZ\x00", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def is_packed(data: bytes) -> bool:
    return data.startswith((_XZ, _GZIP, _ZSTD))


@contextmanager
def unpacking(stream: IO[bytes]) -> Iterator[BufferedIOBase]:
    """A reader of the content of a compressed stream, from its start."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    stream.seek(0)
    magic = stream.read(len(_XZ))
    stream.seek(0)
    opened = lzma.open if magic == _XZ else gzip.open if magic.startswith(_GZIP) else zstd.open
    try:
        with opened(stream) as inner:
            yield inner
    except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
        raise InputError(f"it cannot be unpacked: {error}") from error
