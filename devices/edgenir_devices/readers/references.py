"""Joins a table of reference values to spectra that came one file to a scan."""

import re
import unicodedata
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
    samples = spectra.samples or [""] * len(spectra)
    file_column = find_column(spectra.columns, "file")
    files = (
        spectra.columns[file_column]
        if file_column
        else [spectra.meta.get("file", "")] * len(spectra)
    )
    scans = [_names(sample, file) for sample, file in zip(samples, files, strict=True)]
    key = _key_column(table, scans)
    matches = _matching_rows(table, key, scans)
    first = next(iter(table))
    facts = {name: cells for name, cells in table.items() if name != key}
    if _counts_rows(table[first]):
        facts.pop(first, None)
    for sample, rows in zip(samples, matches, strict=True):
        _check_agreement(facts, rows, sample)
    if not any(matches):
        raise InputError(
            f"No scan is named in the column {key!r} of {table_path}. It holds names such as "
            f"{''.join(table[key][:1])!r}, and the scans have names such as {samples[0]!r}."
        )

    columns = dict(spectra.columns)
    for name, cells in table.items():
        added = [cells[rows[0]] if rows else "" for rows in matches]
        existing = find_column(spectra.columns, name)
        if existing is None:
            columns[name] = added
        elif name != key:
            columns[existing] = _merged(name, samples, columns[existing], added)
    return spectra.replace(columns=columns)


def _key_column(table: Mapping[str, list[str]], scans: list[set[str]]) -> str:
    """Under no known header it is the first column, unless that only counts the rows."""
    known = [key for name in (*_FILE_NAMES, *SAMPLE_NAMES) if (key := find_column(table, name))]
    keys = known or list(table)[: 2 if _counts_rows(next(iter(table.values()))) else 1]
    found = {key: rows for key in keys if any(rows := _matching_rows(table, key, scans))}
    if not known and len(found) == 2 and found[keys[0]] != found[keys[1]]:
        raise InputError(
            f"Either {keys[0]!r} or {keys[1]!r} of the reference table could name the scans. "
            "Head the right one with sample_id."
        )
    # Where a file or sample column matches nothing, row numbers under ID must not stand in for it.
    usable = [key for key in found if key == keys[0] or not (known and _counts_rows(table[key]))]
    return (usable or keys)[0]


def _counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def _matching_rows(
    table: Mapping[str, list[str]], key: str, scans: list[set[str]]
) -> list[list[int]]:
    """The rows for each scan. A row that names none exactly may be 007 saved as 7, or as 7.0."""
    exact, by_number = defaultdict(list), defaultdict(list)
    every_name = set().union(*scans)
    holds_paths = find_column([key], *_FILE_NAMES)
    for row, cell in enumerate(table[key]):
        if name := _folded(re.split(r"[/\\]", cell)[-1] if holds_paths else cell):
            exact[name].append(row)
            if name not in every_name:
                by_number[_bare_number(name)].append(row)
    return [
        sorted(
            {row for name in names for row in exact[name]}
            or {row for name in names for row in by_number[_bare_number(name)]}
        )
        for names in scans
    ]


def _bare_number(name: str) -> str:
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", name)


def _names(sample: str, file: str) -> set[str]:
    """What a table may call a scan. Instruments add a timestamp or `-1.sam` to the name typed."""
    names = {sample, file, file_stem(file)}
    names |= {
        re.sub(rf"{TIMESTAMP}(_[ari])?$|(-\d+)?\.sam$", "", sample),
        sample.removesuffix(".sam"),
    }
    return {_folded(name) for name in names}


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())  # a Mac splits accents


def _same(one: str, other: str) -> bool:
    return one == other or (number(one) is not None and number(one) == number(other))


def _check_agreement(table: Mapping[str, list[str]], rows: list[int], sample: str) -> None:
    for name, cells in table.items():
        for row in rows[1:]:
            if not _same(cells[row], cells[rows[0]]):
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
