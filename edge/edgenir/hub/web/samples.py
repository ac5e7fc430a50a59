"""Chooses which of the stations' samples to send to the laboratory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from math import ceil
from typing import Any

from edgenir.formatting.text import csv_cell
from edgenir.hub.database import Database
from edgenir.hub.search import Found, Search, latest
from edgenir.inference.decision import Outcome
from edgenir.records.record import SCAN, Axis
from edgenir_devices.errors import InputError, needs_extra
from edgenir_devices.spectra import Spectra, stack

MAX_CANDIDATES = 5000  # the latest records
MAX_COUNT = 200


def choose(database: Database, search: Search, count: int) -> list[Found]:
    """Return the samples without a laboratory value that would teach a model most, best first.

    Simulated scans are used only if there are no real ones. Scans on different axes cannot be
    compared, so each axis gets its share of `count`.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"Choose 1 to {MAX_COUNT} samples, not {count}.")
    select, search = _selector(), search._replace(kind=SCAN, simulated=False)
    candidates = latest(database, search, MAX_CANDIDATES, spectra=True) or latest(
        database, search._replace(simulated=True), MAX_CANDIDATES, spectra=True
    )
    groups: dict[tuple[str, Axis], list[tuple[Found, Spectra]]] = defaultdict(list)
    for found in candidates:
        if found.record.outcome != Outcome.BAD_SCAN and (scan := found.record.typical_scan()):
            groups[found.record.model, Axis.of(scan)].append((found, scan))
    total, ranked = sum(map(len, groups.values())), []
    for group in groups.values():
        chosen = _choose_from(group, ceil(count * len(group) / total), select)
        ranked += [(rank / len(chosen), found) for rank, found in enumerate(chosen)]
    if not ranked:
        raise InputError("No sound scan of that period is without a laboratory value.")
    return [found for _, found in sorted(ranked, key=lambda pair: pair[0])[:count]]


def request_form(samples: Sequence[Found]) -> str:
    """Return a CSV with an empty column for each target, for the laboratory to fill in."""
    targets = {
        f"{name} ({unit})" if (unit := prediction.get("unit")) else name: ""
        for each in samples
        for name, prediction in each.record.predictions.items()
    }
    rows = [["station", "record", "sample_id", "time", *targets]]
    rows += [
        [station, str(record.number), record.sample, record.time, *targets.values()]
        for station, _, record in samples
    ]
    return "".join(",".join(map(csv_cell, row)) + "\n" for row in rows)


def _choose_from(
    group: Sequence[tuple[Found, Spectra]], count: int, select: Callable[..., Any]
) -> list[Found]:
    names = [_sample(found) for found, _ in group]
    analysed = {_sample(found) for found, _ in group if found.record.laboratory}
    scans = stack([scan for _, scan in group]).replace(samples=names)
    with suppress(InputError):  # none of these scans is sound
        choices = select(scans, count, analysed=[name in analysed for name in names])
        return [group[each.rows[0]][0] for each in choices if each.sample not in analysed]
    return []


def _sample(found: Found) -> str:
    """Name a physical sample. Stations number theirs alike, and a name may return another day."""
    station, _, record = found
    return f"{station}/{record.local_time.date()}/{record.sample or record.number}"


def _selector() -> Callable[..., Any]:
    """Load `edgenir_models.select`, which is a layer above this package."""
    with needs_extra("train", "Choosing samples"):
        for point in entry_points(group="edgenir.desk", name="select"):
            select: Callable[..., Any] = point.load()
            return select
        raise ModuleNotFoundError(name="edgenir_models")
