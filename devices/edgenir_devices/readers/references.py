"""Joins a table of reference values to scans by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, Unpack

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, number
from edgenir_devices.readers.files import read_columns
from edgenir_devices.readers.options import AnyPath, ReadOptions
from edgenir_devices.readers.words import TIMESTAMP, file_stem
from edgenir_devices.spectra import Spectra

_Matches: TypeAlias = list[list[int]]  # a table's rows, for each scan

_FILE_NAMES = ("file", "file_name", "path")


class NameIndex:
    """Finds a table's rows by name, whatever the case and spacing.

    A spreadsheet saves 007 as 7 or 7.0, so a row also answers to its number, unless it is exactly
    one of `taken`: the names of all the scans.
    """

    def __init__(self, cells: Iterable[str], taken: Iterable[str] = ()) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._by_number: dict[str, list[int]] = defaultdict(list)
        taken = set(map(_folded, taken))
        for row, name in enumerate(map(_folded, cells)):
            if name:
                self._exact[name].append(row)
                if name not in taken:
                    self._by_number[_bare_number(name)].append(row)

    def rows(self, names: Iterable[str]) -> list[int]:
        """Return the rows for a scan that goes by any of `names`."""
        names = set(map(_folded, names))
        exact = {row for name in names for row in self._exact.get(name, ())}
        return sorted(exact or {r for n in names for r in self._by_number.get(_bare_number(n), ())})


def match_rows(cells: Iterable[str], scans: Sequence[set[str]]) -> _Matches:
    """Return the rows of a column of names for each scan, given all the names that each goes by."""
    index = NameIndex(cells, set().union(*scans))
    return [index.rows(names) for names in scans]


def scan_names(sample: str, file: str = "") -> set[str]:
    """Return what a table may call a scan. Instruments add a timestamp or `-1.sam` to its name."""
    typed = re.sub(rf"{TIMESTAMP}(_[ari])?$|(-\d+)?\.sam$", "", sample)
    return {sample, typed, sample.removesuffix(".sam"), *((file, file_stem(file)) if file else ())}


def join_references(
    spectra: Spectra, table_path: AnyPath, **options: Unpack[ReadOptions]
) -> Spectra:
    """Return the spectra with the columns of a CSV or Excel table of reference values.

    Rows are matched by the table's file or sample column, by a column that the spectra's table has
    too, or by its first column. A scan that is not listed gets empty cells. The options are those
    of `read_columns`.

    Raises InputError if no scan is listed, or if two rows or two key columns disagree.
    """
    samples = spectra.samples or [""] * len(spectra)
    file_column = find_column(spectra.columns, "file")
    files = spectra.columns[file_column] if file_column else [spectra.meta.get("file", "")]
    scans = [scan_names(name, files[row % len(files)]) for row, name in enumerate(samples)]

    def count_matches(table: Mapping[str, list[str]]) -> int:
        return max(sum(map(bool, rows)) for rows in _keys(table, spectra, scans).values())

    table = read_columns(table_path, count_matches, **options)
    key, matches = _choose_key(table, _keys(table, spectra, scans))
    if not any(matches):
        raise InputError(
            f"No scan is named in the column {key!r} of {table_path}. It holds names such as "
            f"{''.join(table[key][:1])!r}, and the scans have names such as {samples[0]!r}."
        )
    if (own := find_column(spectra.columns, key)) and samples[0] == f"{files[0]}:1":
        # The key is all that names the samples, and shows which scans are repeats.
        samples = [name or old for name, old in zip(spectra.columns[own], samples, strict=True)]
        spectra = spectra.replace(samples=samples)
    first = next(iter(table))
    facts = {name: cells for name, cells in table.items() if name != key}
    if _counts_rows(table[first]):
        facts.pop(first, None)
    for sample, rows in zip(samples, matches, strict=True):
        _check_agreement(facts, rows, sample)
    columns = dict(spectra.columns)
    for name, cells in table.items():
        added = [cells[rows[0]] if rows else "" for rows in matches]
        existing = find_column(spectra.columns, name)
        if existing is None:
            columns[name] = added
        elif name != key:
            columns[existing] = _merged(name, samples, columns[existing], added)
    return spectra.replace(columns=columns)


def _keys(
    table: Mapping[str, list[str]], spectra: Spectra, scans: list[set[str]]
) -> dict[str, _Matches]:
    """Return the columns that could name the scans, best first, with the rows that each gives."""
    known = [key for name in (*_FILE_NAMES, *SAMPLE_NAMES) if (key := find_column(table, name))]
    leading = list(table)[: 2 if _counts_rows(next(iter(table.values()))) else 1]
    shared = [
        name
        for name, cells in table.items()
        if find_column(spectra.columns, name)
        and len(set(cells)) == len(cells)
        and not any((number(cell) or 0) % 1 for cell in cells)  # which is a measurement
    ]
    keys = {}
    for key in (*known, *shared) if known else (*shared, *leading):
        cells, own = table[key], find_column(spectra.columns, key)
        if find_column([key], *_FILE_NAMES):
            keys[key] = match_rows((re.split(r"[/\\]", cell)[-1] for cell in cells), scans)
        else:
            names = spectra.columns[own] if own else ()
            is_other = any(names) and names != spectra.samples
            keys[key] = match_rows(cells, list(map(scan_names, names)) if is_other else scans)
    return keys


def _choose_key(table: Mapping[str, list[str]], keys: dict[str, _Matches]) -> tuple[str, _Matches]:
    best = next(iter(keys))
    found = [key for key, matches in keys.items() if any(matches)]
    if find_column([best], *_FILE_NAMES, *SAMPLE_NAMES):
        # Where the sample column matches nothing, row numbers must not stand in for it.
        found = [key for key in found if key == best or not _counts_rows(table[key])][:1]
    if rivals := [key for key in found if keys[key] != keys[found[0]]]:
        raise InputError(
            f"Either {found[0]!r} or {rivals[0]!r} of the reference table could name the scans. "
            "Head the right one with sample_id."
        )
    chosen = found[0] if found else best
    return chosen, keys[chosen]


def _counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def _bare_number(name: str) -> str:
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", name) if len(name) < 40 else name


def _folded(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)  # a Mac splits accents off their letters
    return " ".join(composed.casefold().replace("\\", "/").rstrip("\0").split())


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
