"""Joins a table of reference values to spectra that came one file to a scan."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, number
from edgenir_devices.readers.files import AnyPath, read_columns
from edgenir_devices.readers.words import TIMESTAMP, file_stem
from edgenir_devices.spectra import Spectra

_FILE_NAMES = ("file", "file_name", "path")


def join_references(spectra: Spectra, table_path: AnyPath) -> Spectra:
    """Add the table's columns, matching its file column, or else its sample column, by name.

    A scan that the table does not name gets empty cells.
    """
    table = read_columns(table_path)
    key = find_column(table, *_FILE_NAMES, *SAMPLE_NAMES) or next(iter(table))
    rows_by_name = defaultdict(list)
    for row, cell in enumerate(table[key]):
        name = re.split(r"[/\\]", cell)[-1] if find_column([key], *_FILE_NAMES) else cell
        rows_by_name[_folded(name)].append(row)
    rows_by_name.pop("", None)

    samples = spectra.samples or [""] * len(spectra)
    file_column = find_column(spectra.columns, "file")
    files = (
        spectra.columns[file_column]
        if file_column
        else [spectra.meta.get("file", "")] * len(spectra)
    )
    matches = []
    for sample, file in zip(samples, files, strict=True):
        rows = sorted({row for name in _names(sample, file) for row in rows_by_name.get(name, ())})
        _check_agreement(table, key, rows, sample)
        matches.append(rows[0] if rows else None)
    if all(row is None for row in matches):
        raise InputError(
            f"No scan is named in the column {key!r} of {table_path}. It holds names such as "
            f"{''.join(table[key][:1])!r}, and the scans have names such as {samples[0]!r}."
        )

    columns = dict(spectra.columns)
    for name, cells in table.items():
        added = ["" if row is None else cells[row] for row in matches]
        existing = find_column(spectra.columns, name)
        if existing is None:
            columns[name] = added
        elif name != key:
            columns[existing] = _merged(name, samples, columns[existing], added)
    return spectra.replace(columns=columns)


def _names(sample: str, file: str) -> set[str]:
    """What a table may call a scan. Instruments add a timestamp or `-1.sam` to the name typed."""
    names = {sample, file, file_stem(file)}
    names |= {
        re.sub(rf"{TIMESTAMP}(_[ari])?$|(-\d+)?\.sam$", "", sample),
        sample.removesuffix(".sam"),
    }
    return {_folded(name) for name in names}


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _same(one: str, other: str) -> bool:
    return one == other or (number(one) is not None and number(one) == number(other))


def _check_agreement(
    table: Mapping[str, list[str]], key: str, rows: list[int], sample: str
) -> None:
    for name, cells in table.items():
        for row in rows[1:]:
            if name != key and not _same(cells[row], cells[rows[0]]):
                raise InputError(
                    f"The scan {sample!r} matches rows {rows[0] + 1} and {row + 1} of the "
                    f"reference table, whose {name} is {cells[rows[0]]!r} and {cells[row]!r}. "
                    "Keep one of them."
                )


def _merged(name: str, samples: Sequence[str], own: Sequence[str], added: list[str]) -> list[str]:
    for sample, mine, theirs in zip(samples, own, added, strict=True):
        if mine and theirs and not _same(mine, theirs):
            raise InputError(
                f"The {name} of {sample!r} is {mine!r} beside its spectrum and {theirs!r} in the "
                "reference table. Correct one, or rename a column."
            )
    return [mine or theirs for mine, theirs in zip(own, added, strict=True)]
