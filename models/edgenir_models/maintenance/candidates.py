"""Finds the scans that `select` chooses from, and which of them have a laboratory value."""

from collections.abc import Sequence
from itertools import islice

from edgenir.model import Model
from edgenir.records import SCAN, Records, Selection
from edgenir.records.record import Axis
from edgenir_converters.building.columns import cells_of, target_name
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column, is_missing_label
from edgenir_devices.spectra import Spectra, stack

ANALYSED = "laboratory"  # the column of recorded scans that is filled if they have a value
MAX_RECORDS = 5000


def analysed_rows(scans: Spectra, targets: Sequence[str]) -> list[bool]:
    """Return which scans have a value in each of these columns."""
    columns = [cells_of(scans, name) for name in targets]
    return [
        bool(columns) and not any(is_missing_label(cells[row]) for cells in columns)
        for row in range(len(scans))
    ]


def target_headers(scans: Spectra, model: Model | None) -> list[str]:
    """Return the columns that hold values of the model's targets."""
    names = [target.name for target in model.targets] if model else []
    return [header for header in scans.columns if find_column(names, target_name(header))]


def recorded_scans(records: Records, selection: Selection, targets: Sequence[str] = ()) -> Spectra:
    """Return the latest records' scans that are of the newest one's model, axis and signal.

    The column `ANALYSED` marks those with a laboratory value: for each of `targets`, if given.
    Simulated scans are used only if there are no real ones.
    """
    selection = selection._replace(kind=SCAN)
    selection = selection._replace(simulated=not records.count(selection._replace(simulated=False)))
    scans: list[Spectra] = []
    marks, kind = [], None
    for record in islice(records.select(selection, newest_first=True), MAX_RECORDS):
        if not record.scans:
            continue
        kind = kind or (record.model, Axis.of(record.scans))
        if kind == (record.model, Axis.of(record.scans)):
            name, values = record.sample or f"record {record.number}", record.laboratory
            scans.append(record.scans.replace(samples=[name] * len(record.scans)))
            analysed = values and all(find_column(values, each) for each in targets)
            marks += ["yes" if analysed else ""] * len(record.scans)
    if not scans:
        of = f" of the model {selection.model}" if selection.model else ""
        raise InputError(f"The records hold no scan{of} to choose from. Give files of scans.")
    if (given := records.count(selection)) > len(scans):
        log.warning(
            f"Choosing from {len(scans)} of {given} records: the latest, with one model and axis."
        )
    return stack(scans).replace(columns={ANALYSED: marks})
