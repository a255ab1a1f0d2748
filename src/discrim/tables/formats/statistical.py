"""SPSS, Stata and SAS files, with their value labels."""

import math
import re
from pathlib import Path
from typing import Any

from discrim.tables.cells import word
from discrim.tables.formats.frames import Frame
from discrim.tables.names import TableError
from discrim.tables.schema import LeftOut
from discrim.tables.source import Declared, ReadOptions

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_FILTER = "filter_$"  # What SPSS's Select Cases leaves behind.
# The display formats of dates and times, of which pyreadstat converts only the commonest.
_DATE_FORMAT = re.compile(
    r"%-?(t[cCdwmqhb]|d).*"  # Stata's. Its %ty is a plain year.
    r"|([AEJS]?DATE|DATETIME|YMDHMS|[DM]?TIME|QYR|MOYR|WKYR"  # SPSS's, and then those of SAS.
    r"|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|MONNAME|DOWNAME|WEEKDAY"
    r"|JULIAN|WEEKDAT[EX]|WORDDAT[EX]|DATEAMPM|TIMEAMPM|TOD|HHMM|MMSS|DT(DATE|MONYY|YEAR)"
    r"|(E|B|IS)8601[A-Z]{2}|(NLDAT|NLTIM|EURDF)[A-Z]*)[\d.]*"
)


class Statistical(Frame):
    """A data set, whose frames hold the codes of its labelled variables. Rows count from 1."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        try:
            import pyreadstat
        except ImportError:
            raise TableError(f"Reading {path} needs pyreadstat: pip install pyreadstat") from None
        suffix = path.suffix.lower()
        read = getattr(pyreadstat, READERS[suffix])
        extra = {"encoding": options.encoding} if options.encoding and suffix != ".por" else {}
        try:
            data, meta = read(str(path), output_format="polars", **extra)
            labels = meta.variable_value_labels
            catalog = path.with_suffix(".sas7bcat")  # SAS keeps its labels apart.
            if catalog.exists():
                formats = pyreadstat.read_sas7bcat(str(catalog), output_format="dict")[1]
                used = meta.variable_to_label.items()
                labels = {name: formats.value_labels.get(format, {}) for name, format in used}
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise TableError(f"{path} cannot be read: {error}.") from None
        super().__init__(data, options, str(path))
        position = {name: i for i, name in enumerate(data.columns)}
        self.declared = Declared(
            weights=_spss_weights(path, meta),
            unusable=_unusable(meta),
            labels={position[name]: _in_order(each) for name, each in labels.items() if each},
            scales={
                position[name] for name, how in meta.variable_measure.items() if how == "scale"
            },
            descriptions={i: label for i, label in enumerate(meta.column_labels) if label},
        )


def _in_order(labels: dict[Any, str]) -> dict[str, str]:
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    written = {word(str(code), "."): word(labels[code], ".") for code in codes}
    return {code: label for code, label in written.items() if label}


def _unusable(meta: Any) -> dict[int, str]:
    reasons: dict[int, str] = {}
    for i, name in enumerate(meta.column_names):
        if name.lower() == _FILTER:
            reasons[i] = LeftOut.FILTER
        elif _DATE_FORMAT.fullmatch(meta.original_variable_types.get(name) or ""):
            reasons[i] = LeftOut.DATES
    return reasons


def _spss_weights(path: Path, meta: Any) -> int | None:
    """Find the variable of WEIGHT BY. pyreadstat omits it, but the file's header has its place."""
    if READERS[path.suffix.lower()] != "read_sav":
        return None
    with path.open("rb") as file:
        header = file.read(80)
    is_little_endian = header[64] != 0  # The layout code there is 2 or 3.
    place = int.from_bytes(header[76:80], "little" if is_little_endian else "big")
    slot = 1  # A row is a run of 8-byte slots, and 0 means no weights.
    for i, name in enumerate(meta.column_names):
        if slot == place:
            return i
        is_text = meta.readstat_variable_types[name] == "string"
        slot += _text_slots(meta.variable_storage_width[name]) if is_text else 1
    return None


def _text_slots(width: int) -> int:
    """Count a text variable's slots. Past 255 bytes, each 252 but the last take 32 slots."""
    segments = (width - 1) // 252 if width > 255 else 0
    return 32 * segments + math.ceil((width - 252 * segments) / 8)
