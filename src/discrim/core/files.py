"""Checking where a file will go, and writing it so that a failure leaves the old one as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

Content = Literal["graph", "model", "page", "report", "table"]

# For each content: the suffixes that are right for it, and those that a refusal suggests.
_SUFFIXES = {
    "graph": (".onnx", ".onnx"),
    "model": (".discrim .zip .npz", ".discrim"),
    "page": (".html .htm", ".html"),
    "report": (".html .htm .docx .tex .xlsx .json", ".html, .docx, .tex, .xlsx or .json"),
    "table": (".csv .tsv .txt .parquet .pq .xlsx", ".csv, .tsv, .parquet or .xlsx"),
}
# Suffixes that promise a format. Any other name, such as "model.v2", suits any content.
_FORMATS = (
    ".csv .tsv .tab .txt .parquet .pq .feather .arrow .ipc .orc .avro .json .jsonl .ndjson .xml "
    ".yaml .yml .toml .xlsx .xls .xlsm .xlsb .ods .sav .zsav .por .dta .sas7bdat .sas7bcat .xpt "
    ".rds .rda .rdata .mat .h5 .hdf5 .npy .npz .db .sqlite .discrim .pkl .pickle .joblib .skops "
    ".onnx .pmml .html .htm .pdf .doc .docx .odt .rtf .pptx .md .tex .png .jpg .jpeg .svg .py "
    ".ipynb .zip .gz .bz2 .xz .zst .lz4 .7z .tar .tgz"
)


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, leave a name such as "~draft.csv" as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_stream(path: Path) -> bool:
    """Tell a pipe or a device, which is written to but never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def check_suffix(path: str | os.PathLike[str], content: Content) -> None:
    """Refuse a name whose suffix promises another format than `content` is written in."""
    name = expand_home(path)
    suffix = name.suffix.lower()
    right, advice = _SUFFIXES[content]
    if content == "table" and suffix == ".gz":  # Only text is compressed.
        suffix = Path(name.stem).suffix.lower()
        right = ".csv .tsv .txt"
    promised = suffix in _FORMATS.split() and not is_stream(name)
    # A report has no default form, so its name must choose one.
    if suffix not in right.split() and (promised or content == "report"):
        raise ValueError(f"Cannot write {path}: name a {advice} file.")


def check_writable(path: Path) -> None:
    """Refuse a path that `atomic_write` cannot write."""
    folder = Path(os.path.realpath(path)).parent
    if str(path) == "-":
        raise ValueError("This output cannot go to '-'. Name a file, or /dev/stdout.")
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    for place in [path] if is_stream(path) else [path, folder]:
        if place.exists() and not os.access(place, os.W_OK):
            raise PermissionError(f"Cannot write {path}: {place} is read-only.")


def check_folder(path: Path) -> None:
    """Refuse a folder that cannot be written into or, if it is new, cannot be made."""
    if not path.exists():
        check_writable(path)
    elif not path.is_dir():
        raise NotADirectoryError(f"Cannot write into {path}: it is not a folder.")
    elif not os.access(path, os.W_OK):
        raise PermissionError(f"Cannot write into {path}: it is read-only.")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Give a binary file that takes the place of `path` only if the block ends without error."""
    given = expand_home(path)
    check_writable(given)
    if is_stream(given):
        with given.open("wb") as stream:
            yield stream
        return
    final = given.resolve()
    draft = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
