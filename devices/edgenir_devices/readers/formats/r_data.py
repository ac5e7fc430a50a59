"""R's `.RData`, `.rda` and `.rds` files, through rdata, which evaluates nothing."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from edgenir_devices.errors import needs_extra
from edgenir_devices.readers.formats.isolation import parse_isolated
from edgenir_devices.readers.formats.workspace import Variable, as_variables, find_spectra
from edgenir_devices.readers.source import Source
from edgenir_devices.spectra import Spectra


class _DataFrame(NamedTuple):
    """rdata's own data frames cannot hold a matrix in a column, which is how R keeps spectra."""

    columns: Mapping[str, Any]
    row_names: Any


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    yield find_spectra(source, parse_isolated("R file", load, content), "r")


def load(content: bytes) -> list[Variable]:
    """Return every vector and matrix in the file, also those inside lists and S4 objects."""
    with needs_extra("formats", "Reading an R file"):
        import rdata

    classes: dict[str | bytes, Any] = {
        "data.frame": lambda columns, attributes: _DataFrame(columns, attributes["row.names"]),
        "factor": _factor,
        "Date": lambda days, _: _times(days, "D"),
        "POSIXct": lambda seconds, _: _times(seconds, "s"),
    }
    parsed = rdata.parser.parse_data(content)
    return list(_variables((), rdata.conversion.convert(parsed, classes, default_encoding="utf-8")))


def _factor(codes: Any, attributes: Mapping[str, Any]) -> Any:
    return np.array(["", *attributes["levels"]])[np.ma.filled(codes, 0)]


def _times(counts: Any, unit: str) -> Any:
    times = np.ma.filled(np.ma.asarray(counts, float), np.nan).astype(f"datetime64[{unit}]")
    return np.where(np.isnat(times), "", times.astype(str))


def _variables(path: tuple[str, ...], value: Any, row_names: Any = None) -> Iterator[Variable]:
    if isinstance(value, _DataFrame):
        value, row_names = value
    elif isinstance(value, SimpleNamespace):
        value = {slot: item for slot, item in vars(value).items() if slot != "class"}
    elif isinstance(value, list):
        value = {f"[[{index}]]": item for index, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _variables((*path, str(key)), item, row_names)
        return
    column_names = None
    if hasattr(value, "coords"):  # an array with dimnames
        names = [value.coords[axis].values if axis in value.coords else None for axis in value.dims]
        row_names = row_names if _names(row_names) else names[0]
        value, column_names = value.values, names[1] if len(names) == 2 else None
    if isinstance(value, np.ndarray):
        yield from as_variables(
            path or ("x",), value, row_names=_names(row_names), column_names=_names(column_names)
        )


def _names(names: Any) -> list[str]:
    """Return row or column names, unless they are the numbers that R gives by default."""
    if names is None or np.asarray(names).dtype.kind not in "UO":
        return []
    texts = [str(name) for name in names]
    return [] if texts == [str(number) for number in range(1, len(texts) + 1)] else texts
