"""Workbooks, through python-calamine. A sheet is read as the table it would be in a text file."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from edgenir_devices.errors import InputError
from edgenir_devices.readers.source import NotSpectraError, Source, notify, parsing
from edgenir_devices.readers.tables.grid import Grid, Row
from edgenir_devices.readers.tables.layout import find_layout
from edgenir_devices.readers.tables.row_layout import Across
from edgenir_devices.readers.tables.table import named_columns, read_table
from edgenir_devices.spectra import Spectra

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 30_000_000


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    """The first sheet that holds spectra: others may be the same scans, treated in some way."""
    sheets = _sheets(content)
    passed: list[Grid] = []
    failure: InputError = NotSpectraError("The workbook is empty.")
    for name, grid in sheets:
        try:
            layout = find_layout(grid)
        except InputError as error:
            passed.append(grid)
            failure = error if isinstance(failure, NotSpectraError) else failure
            continue
        description = _description(passed, layout) if isinstance(layout, Across) else ""
        for spectra in read_table(source, grid, layout, description):
            yield spectra.replace(meta={**spectra.meta, "format": "excel", "sheet": name})
        _mention_others(source.name, name, sheets)
        return
    raise failure


def read_columns(file_name: str, content: bytes) -> dict[str, list[str]]:
    sheets = _sheets(content)
    for name, grid in sheets:
        _mention_others(file_name, name, sheets)
        return named_columns(grid)
    raise InputError("The workbook is empty.")


def _mention_others(file_name: str, name: str, rest: Iterator[tuple[str, Grid]]) -> None:
    if others := ", ".join(repr(other) for other, _ in rest):
        notify(
            f"{file_name}: read the sheet {name!r}. To read {others}, save each as its own file."
        )


def _description(sheets: list[Grid], layout: Across) -> str:
    """A sheet that explains the columns lists the spectral ones by their first point."""
    start = f"{int(layout.axis[0])}"
    return " ".join(text for grid in sheets for _, text in grid.head if text.startswith(start))


def _sheets(content: bytes) -> Iterator[tuple[str, Grid]]:
    """The visible sheets that are not empty."""
    with parsing("workbook"):
        if content.startswith(b"PK"):
            _check_size(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                loaded = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                cells = loaded.to_python(skip_empty_area=False)
                grid = Grid(_rows(cells), separator="\t")
                if grid.head:
                    yield sheet.name, grid


def _rows(sheet: list[list[Any]]) -> Iterator[Row]:
    for line, cells in enumerate(sheet, 1):
        text = "\t".join(map(_text, cells))
        if text.strip():
            yield line, text + "\n"


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    text = str(cell)
    return '"' + text.replace('"', '""') + '"' if re.search('["\t\r\n]', text) else text


def _check_size(content: bytes) -> None:
    """calamine holds a sheet's whole rectangle in memory, however few cells are filled."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if not any(name.startswith("xl/") or name == "content.xml" for name in names):
            raise NotSpectraError("This is a zip archive, and not a workbook. Unpack it first.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"It unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Save it as CSV.")
        for name in names:
            with archive.open(name) as member:
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if _area(stated) <= MAX_CELLS:
                continue
            # The stated size also counts cells that are only formatted.
            filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', archive.read(name))
            if _area(filled) > MAX_CELLS:
                raise InputError(
                    f"A sheet spans more than {MAX_CELLS:,} cells. Delete any stray cell far from "
                    "the table, or save it as CSV."
                )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    columns = max(map(_column_number, {letters for letters, _ in cells}), default=0)
    return columns * max((int(row) for _, row in cells), default=0)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
