"""Unpacking a text file, by its suffix."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from discrim.core.errors import listed
from discrim.tables.names import TableError

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def _zip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise TableError(f"{file.name} must hold one file, but holds {listed(names) or 'none'}.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # It has a password, or an unknown kind of compression.
        raise TableError(f"{file.name} cannot be unpacked: {error}.") from None


def _zstandard(file: IO[bytes]) -> IO[bytes]:
    from pyarrow import CompressedInputStream

    return io.BufferedReader(CompressedInputStream(file, "zstd"))


UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _zstandard,
    ".zip": _zip,
}
