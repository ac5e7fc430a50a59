"""Splits validation scans by instrument and by period."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from edgenir_converters.building.batches import batch_columns, marks_batches
from edgenir_converters.building.columns import Table, cells_of
from edgenir_converters.notices import log
from edgenir_devices.dates import parse_date
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column, is_missing_label
from edgenir_devices.spectra import Spectra

MAX_PERIODS = 12
MAX_PARTS = 50
NOT_GIVEN = "not given"

_TIMES = ("local_time", "time", "timestamp", "datetime", "date", "scan_date", "scan_time")
_PERIODS: tuple[Callable[[date], str], ...] = (
    date.isoformat,
    lambda day: f"{day:%G-W%V}",
    lambda day: f"{day:%Y-%m}",
    lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    lambda day: str(day.year),
)


def labellings(table: Table) -> Iterator[tuple[str, list[str]]]:
    """Yield "instrument" and "period", each with every row's label, if the rows differ in it."""
    for kind, cells in (("instrument", _instruments(table)), ("period", _periods(table))):
        labels = [NOT_GIVEN if is_missing_label(cell) else cell.strip() for cell in cells]
        if (count := len(set(labels))) > MAX_PARTS:
            log.warning(f"There is no breakdown by {kind}: {count} are more than {MAX_PARTS}.")
        elif count > 1:
            yield kind, labels


def periods_of(days: Sequence[date | None]) -> list[str]:
    """Label days by the shortest of day, week, month, quarter and year that gives few periods."""
    known = {day for day in days if day}
    few = (each for each in _PERIODS if len(set(map(each, known))) <= MAX_PERIODS)
    period = next(few, _PERIODS[-1])
    return [period(day) if day else "" for day in days]


def _instruments(table: Table) -> Sequence[str]:
    if isinstance(table, Spectra) and table.instruments:
        return table.instruments
    header = find_column(table.columns, "instrument")
    return cells_of(table, header) if header else ()


def _periods(table: Table) -> Sequence[str]:
    """Go by a column of dates or, without one, by a column such as `week` or `batch`."""
    if header := find_column(table.columns, *_TIMES):
        cells = cells_of(table, header)
        try:
            days = {
                cell: parse_date(cell)[0].date() for cell in cells if not is_missing_label(cell)
            }
            return periods_of([days.get(cell) for cell in cells])
        except InputError as error:
            log.warning(f"The column {header!r} is not read as dates. {error}")
    for header, _ in batch_columns(table, ["instrument"]):
        if not marks_batches(header, "instrument|device|spectrometer|scanner"):
            return [
                cell if is_missing_label(cell) else f"{header} {cell.strip()}"
                for cell in cells_of(table, header)
            ]
    return ()
