"""The container of a model file: a ZIP of one JSON document and its NumPy arrays. No pickle."""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Mapping
from functools import partial
from typing import IO, Any

import numpy as np

import discrim
from discrim.core.arrays import to_host
from discrim.core.errors import ModelFileError
from discrim.core.files import atomic_write, expand_home
from discrim.core.memory import require_memory
from discrim.persist.records import describe, rebuild

FORMAT = "discrim-model"
VERSION = 2
MAX_BYTES = 16 * 10**9
MAX_JSON_BYTES = 64 * 10**6
MAX_ARRAYS = 100_000

_DOCUMENT = "model.json"
_CHECKSUM = "checksum"


def write_archive(content: object, path: str | os.PathLike[str], keep_rows: bool) -> None:
    """Write records, containers, scalars and arrays. The same content gives the same bytes."""
    arrays: list[np.ndarray] = []
    head = {"format": FORMAT, "version": VERSION, "writer": f"discrim {discrim.__version__}"}
    packed = _pack(content, arrays, keep_rows)
    document = json.dumps({**head, "model": packed}, allow_nan=False).encode()
    _check_limits("The model", len(document), len(arrays), sum(array.nbytes for array in arrays))
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for i, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{i}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_CHECKSUM), _checksum(document, archive))


def read_archive(path: str | os.PathLike[str]) -> object:
    """Read what `write_archive` wrote. No size in the file is trusted before it is checked."""
    with expand_home(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        start = file.read(40)
        _check_limits(str(path), 0, 0, size)
        if start[:4] != b"PK\3\4" or (start[30:] != _DOCUMENT.encode() and size > 40):
            raise ModelFileError(f"{path} is not a discrim model file.")
        require_memory(2 * size, f"Loading {path}", "Load it on a larger machine.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, str(path), size)
        except (ModelFileError, MemoryError):
            raise
        except Exception as error:  # Damage shows as a dozen types, from zipfile, json and NumPy.
            raise ModelFileError(f"{path} is truncated or damaged ({error}).") from error


def _read(archive: zipfile.ZipFile, path: str, size: int) -> object:
    members = archive.infolist()
    _check_limits(path, archive.getinfo(_DOCUMENT).file_size, len(members) - 2, size)
    if sum(member.file_size for member in members) > size:
        raise ValueError("its members are larger than the file")
    document = archive.read(_DOCUMENT)
    head = json.loads(document)
    if not isinstance(head, dict) or head.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a discrim model file.")
    if head["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {head['version']}, which is newer than the {VERSION} that "
            f"discrim {discrim.__version__} reads. Upgrade discrim."
        )
    if archive.read(_CHECKSUM) != _checksum(document, archive):
        raise ValueError("its checksum is wrong")
    arrays = []
    for i in range(len(members) - 2):
        with archive.open(f"{i}.npy") as member:
            arrays.append(_read_array(member, archive.getinfo(f"{i}.npy").file_size))
    return _unpack(head["model"], arrays)


def _read_array(member: IO[bytes], size: int) -> np.ndarray:
    np.lib.format.read_magic(member)
    shape, _, dtype = np.lib.format.read_array_header_1_0(member)
    if dtype.kind not in "biufUSMm" or member.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("an array has the wrong type or size")
    member.seek(0)
    return np.lib.format.read_array(member, allow_pickle=False)


def _check_limits(what: str, document: int, arrays: int, size: int) -> None:
    for amount, most, unit in (
        (size, MAX_BYTES, "bytes"),
        (document, MAX_JSON_BYTES, "bytes of names and parameters"),
        (arrays, MAX_ARRAYS, "arrays"),
    ):
        if amount > most:
            raise ModelFileError(f"{what} has {amount:,} {unit}; a model file's limit is {most:,}.")


def _checksum(document: bytes, archive: zipfile.ZipFile) -> bytes:
    """Bind the document to its arrays, each of which ZIP checks by its own CRC."""
    crcs = [member.CRC for member in archive.infolist() if member.filename.endswith(".npy")]
    return hashlib.sha256(document + np.array(crcs, "<u4").tobytes()).hexdigest().encode()


def _pack(value: Any, arrays: list[np.ndarray], keep_rows: bool) -> Any:
    """Turn a value into JSON. What JSON lacks becomes an object with a key that starts with $."""
    pack = partial(_pack, arrays=arrays, keep_rows=keep_rows)
    value = value.item() if isinstance(value, np.number | np.bool | np.str_) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    record = describe(value, keep_rows)
    if record:
        return {"$record": record[0], **pack(record[1])}
    if isinstance(value, list | tuple | range):
        items = [pack(item) for item in value]
        return {"$tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: pack(item) for key, item in value.items()}
        return {"$mapping": [pack([*pair]) for pair in value.items()]}
    if not (hasattr(value, "__array__") or hasattr(value, "__dlpack__")):
        raise ModelFileError(
            f"{value!r} is a Python object, which a model file cannot hold. Use pickle instead."
        )
    array = to_host(value)
    if array.dtype.kind in "OT":
        return {"$objects": pack(array.tolist())}
    arrays.append(array)
    return {"$array": len(arrays) - 1}


def _unpack(value: Any, arrays: list[np.ndarray]) -> Any:
    unpack = partial(_unpack, arrays=arrays)
    match value:
        case list():
            return [unpack(item) for item in value]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(unpack(items))
        case {"$mapping": pairs}:
            return dict(unpack(pairs))
        case {"$objects": items}:
            return np.fromiter(unpack(items), object)
        case {"$array": index}:
            return arrays[index]
        case {"$record": name, **fields}:
            return rebuild(name, unpack(fields))
        case dict():
            return {key: unpack(item) for key, item in value.items()}
    return value
