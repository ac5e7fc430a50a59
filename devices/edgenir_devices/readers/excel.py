"""Workbooks. A sheet is read as the table that its user sees, so 22.5 % is 22.5."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import orjson
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import is_number
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import NotSpectraError, Source, parsing
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.layout import InRows, find_layout
from edgenir_devices.readers.tables.table import Columns, named_columns, read_spectra
from edgenir_devices.spectra import Spectra

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 30_000_000
# Signs of a percentage in .xlsx, .xlsb and .ods files. The formats 9 and 10 are built in.
_PERCENT_MARKS = {
    "xl/styles.xml": rb"""%|numFmtId=["'](9|10)["']""",
    "xl/styles.bin": rb"(?s)0\0%\0|/\x10..[\x09\x0a]\0",
    "content.xml": rb'value-type="percentage"',
}


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    """Yield the first sheet that holds spectra: others may be the same scans, preprocessed."""
    grids = _sheets(source, content)
    passed: list[Grid] = []
    failure: InputError = NotSpectraError("The workbook is empty.")
    for name, grid in grids:
        try:
            layout = find_layout(grid)
        except InputError as error:
            passed.append(grid)
            failure = error if isinstance(failure, NotSpectraError) else failure
            continue
        # A sheet that explains the columns lists the spectral ones by their first point.
        start = f"{layout.points.axis[0] // 1:.0f}" if isinstance(layout, InRows) else "\n"
        about = [text for other in passed for text in other.head if text.startswith(start)]
        for spectra in read_spectra(grid, layout, " ".join(about)):
            yield spectra.replace(meta={**spectra.meta, "format": "excel", "sheet": name})
        _mention_sheets(source, name, [other for other, _ in grids])
        return
    raise failure


def read_columns(
    source: Source, content: bytes, rank: Callable[[Columns], float] | None
) -> Columns:
    """Return the first of the sheets that have numbers and that `rank` puts highest."""
    tables: dict[str, Columns] = {}
    failures: list[InputError] = []
    for name, grid in _sheets(source, content):
        try:
            tables[name] = named_columns(grid)
        except InputError as error:
            failures.append(error)
            tables[name] = {}
    if not any(tables.values()):
        raise failures[0] if failures else InputError("The workbook is empty.")

    def merit(name: str) -> tuple[bool, float, bool]:
        table = tables[name]
        has_numbers = any(any(map(is_number, cells)) for cells in table.values())
        return len(table) > 1, rank(table) if rank and table else 0, has_numbers

    chosen = max(tables, key=merit)
    _mention_sheets(source, chosen, [name for name in tables if name != chosen])
    return tables[chosen]


def _mention_sheets(source: Source, chosen: str, others: list[str]) -> None:
    if others:
        names = ", ".join(map(repr, others))
        log.warning("%s: read the sheet %r. For %s, give --sheet.", source.name, chosen, names)


def _sheets(source: Source, content: bytes) -> Iterator[tuple[str, Grid]]:
    """Yield the sheet that the user named, or else each visible one that is not empty."""
    with parsing("workbook"):
        if content.startswith(b"PK"):
            _check_size(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if source.sheet is not None:
            names = [_named_sheet(source.sheet, book.sheet_names, names)]
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
            for row, column in _percent_cells(content, name):
                is_inside = row < len(rows) and column < len(rows[row])
                if is_inside and type(value := rows[row][column]) in (int, float):
                    rows[row][column] = float(f"{value * 100:.15g}")
            mark = source.decimal or "."
            grid = Grid(source._replace(delimiter="\t"), [_as_text(rows, mark)])
            if grid.head:
                yield name, grid


def _named_sheet(wanted: str | int, names: list[str], visible: list[str]) -> str:
    numbered = {str(number): name for number, name in enumerate(visible, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    known = numbered if isinstance(wanted, int) else numbered | by_name
    if name := known.get(str(wanted).strip().casefold()):
        return name
    raise InputError(f"There is no sheet {wanted!r}. It has: {', '.join(names)}.")


def _as_text(rows: list[list[Any]], decimal: str) -> str:
    """Return a sheet with tabs between its cells."""
    lines = []
    for row in rows:
        for kind, cells in groupby(row, type):
            if kind is float:  # orjson writes the shortest exact digits, in a tenth of repr's time
                run = orjson.dumps(list(cells)).decode()[1:-1] + ","
                lines.append(run.replace(".0,", ",").replace(",", "\t").replace(".", decimal))
            else:
                lines += [_quoted(str(cell)) + "\t" for cell in cells]
        lines[-1:] = ["".join(lines[-1:]).removesuffix("\t") + "\n"]
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search('["\t\r\n]', text) else text


def _percent_cells(content: bytes, sheet_name: str) -> Iterator[tuple[int, int]]:
    """Yield the row and column of each cell that is formatted as a percentage.

    calamine drops number formats, so they are looked up here.
    """
    if not content.startswith(b"PK"):
        yield from _percent_cells_of_xls(content, sheet_name)
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in _PERCENT_MARKS.keys() & archive.namelist():
            if not re.search(_PERCENT_MARKS[name], archive.read(name)):
                continue
            if name != "xl/styles.xml":
                raise InputError("Its percentages would be read as fractions. Save it as .xlsx.")
            yield from _percent_cells_of_xlsx(archive, sheet_name)


def _percent_cells_of_xls(content: bytes, sheet_name: str) -> Iterator[tuple[int, int]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
    keys = {key for key, each in book.format_map.items() if _is_percent(each.format_str or "")}
    for row, cells in enumerate(book.sheet_by_name(sheet_name).get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_NUMBER and book.xf_list[cell.xf_index].format_key in keys:
                yield row, column


def _percent_cells_of_xlsx(archive: zipfile.ZipFile, sheet_name: str) -> Iterator[tuple[int, int]]:
    """Search the sheet for its percent styles. openpyxl would take ten times as long to read it."""
    from xml.etree import ElementTree

    def elements(part: str, path: str) -> list[dict[str, str]]:
        return [each.attrib for each in ElementTree.XML(archive.read(f"xl/{part}")).iterfind(path)]

    formats = {"9": "0%", "10": "0.00%"}
    for each in elements("styles.xml", "{*}numFmts/*"):
        formats[each["numFmtId"]] = each["formatCode"]
    styles = [
        formats.get(xf.get("numFmtId", ""), "") for xf in elements("styles.xml", "{*}cellXfs/*")
    ]
    if not (wanted := [b"%d" % at for at, code in enumerate(styles) if _is_percent(code)]):
        return
    (sheet,) = (s for s in elements("workbook.xml", "{*}sheets/*") if s["name"] == sheet_name)
    (link,) = (value for key, value in sheet.items() if key.endswith("}id"))
    parts = {each["Id"]: each["Target"] for each in elements("_rels/workbook.xml.rels", "*")}
    text = archive.read("xl/" + parts[link].lstrip("/").removeprefix("xl/"))
    for found in re.finditer(rb""" s=["'](?:%b)["'][^<>]*(?<!/)>""" % b"|".join(wanted), text):
        tag = text[text.rfind(b"<", 0, found.start()) : found.end()]
        if re.match(rb"<(\w+:)?c\s", tag):
            ((letters, row),) = re.findall(rb""" r=["']([A-Z]+)(\d+)""", tag)
            yield int(row) - 1, _column_number(letters) - 1


def _is_percent(number_format: str) -> bool:
    """Return whether a format is a percentage. A quoted or escaped % is only text."""
    return "%" in number_format and "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", number_format)


def _check_size(content: bytes) -> None:
    """Refuse a sheet too large for calamine, which holds even its empty cells in memory."""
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
