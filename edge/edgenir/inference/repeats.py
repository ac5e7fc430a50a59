"""Repeat scans of one sample, pooled into one result."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import reasons
from edgenir.inference.result import Repeats
from edgenir.inference.results import Results
from edgenir.inference.scans import Source
from edgenir.inference.verdict import ATYPICAL, OK, OUTLIER
from edgenir.modelfile.manifest import Target
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason

if TYPE_CHECKING:
    from edgenir.model import Model

# In margins. Two scans whose whole error is noise differ by √2 margins once in twenty.
_DISAGREEMENT = 1.5


class _Scan(NamedTuple):
    source: Source
    row: int
    status: int
    readings: Floats


class _Groups(Source):
    """Each group is explained by its `lead`: the one scan that best shows its status."""

    def __init__(self) -> None:
        self.count, self.any_cautions = 0, True
        self.samples: list[str] = []
        self.repeats: list[Repeats] = []
        self._leads: list[_Scan] = []
        self._cautions: list[list[Reason]] = []

    def add(self, name: str, lead: _Scan, repeats: Repeats, cautions: list[Reason]) -> None:
        self.count += 1
        self.samples.append(name)
        self.repeats.append(repeats)
        self._leads.append(lead)
        self._cautions.append(cautions)

    def cautions(self, row: int) -> list[Reason]:
        return list(self._cautions[row])

    def refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]:
        lead = self._leads[row]
        return lead.source.refusal(lead.row, lead.status, lead.readings.tolist())

    def alarm(self, row: int) -> Reason:
        return self._leads[row].source.alarm(self._leads[row].row)


def pool(model: "Model", batches: Iterable[tuple[Results, Sequence[str]]]) -> Results:
    """One result for each label, in order of first appearance. A blank label joins nothing."""
    members: dict[object, tuple[str, list[_Scan]]] = {}
    for results, labels in batches:
        if len(labels) != len(results):
            raise InputError(f"There are {len(labels)} group labels for {len(results)} spectra.")
        readings, statuses = results.table()
        for row, (label, sample) in enumerate(zip(labels, results.samples, strict=True)):
            name = str(label).strip()
            _, scans = members.setdefault(name.casefold() or object(), (name or sample, []))
            scans.append(_Scan(results.source, row, int(statuses[row]), readings[:, row]))
    groups = _Groups()
    pooled = np.empty((model.pipeline.height, len(members)))
    ranks = np.empty(len(members), dtype=int)
    for column, (name, scans) in enumerate(members.values()):
        used = _scans_to_use(scans)
        rows = np.array([scan.readings for scan in used.values()])
        lead, rank = _lead_and_status(model, list(used.values()), rows)
        spread, disagreeing = _agreement(model, used, rows) if rank == OK else ({}, ())
        cautions = [reason for scan in used.values() for reason in scan.source.cautions(scan.row)]
        if disagreeing:
            cautions.append(reasons.repeats_disagree(disagreeing))
        repeats = Repeats(len(scans), len(used) if rank >= OK else 0, spread, disagreeing)
        groups.add(name, lead, repeats, list(dict.fromkeys(cautions)))
        pooled[:, column], ranks[column] = rows.mean(axis=0), rank
    return Results(model, groups, pooled, ranks)


def _scans_to_use(scans: list[_Scan]) -> dict[int, _Scan]:
    """The good scans by number, if they outnumber the outliers; else one refused scan.

    Otherwise one lucky scan could carry a foreign sample.
    """
    numbered = list(enumerate(scans, 1))
    good = [(number, scan) for number, scan in numbered if scan.status >= OK]
    outliers = [(number, scan) for number, scan in numbered if scan.status == OUTLIER]
    return dict(good if len(good) > len(outliers) else (outliers or numbered)[:1])


def _lead_and_status(model: "Model", used: list[_Scan], rows: Floats) -> tuple[_Scan, int]:
    for target, span in model.output_spans:
        if target.screen and used[0].status >= OK:
            distances = rows[:, span.start]
            caught = distances.mean() > 1 and any(scan.status == ATYPICAL for scan in used)
            return used[distances.argmax()], ATYPICAL if caught else OK
    return used[0], used[0].status


def _agreement(
    model: "Model", used: dict[int, _Scan], rows: Floats
) -> tuple[dict[str, float | None], tuple[int, ...]]:
    """Each number's spread, and the numbers of the scans that disagree."""
    spread: dict[str, float | None] = {}
    disagrees = np.array([scan.status != OK for scan in used.values()])
    for target, span in model.output_spans:
        if target.width == 1:
            spread[target.name] = float(rows[:, span].std(ddof=1)) if len(used) > 1 else None
        disagrees |= _disagreeing(target, rows[:, span])
    return spread, tuple(number for number, odd in zip(used, disagrees, strict=True) if odd)


def _disagreeing(target: Target, outputs: Floats) -> NDArray[np.bool_]:
    odd = np.zeros(len(outputs), dtype=bool)
    if target.interval and target.classes:  # a scan that on its own rules the pooled class out
        called = outputs.mean(axis=0).argmax()
        odd = (1 - outputs[:, called] > target.interval.margin) & (outputs.argmax(axis=1) != called)
    elif target.interval:
        values = outputs[:, 0]
        usual = values[::-1] if len(values) == 2 else np.median(values)
        odd = np.abs(values - usual) > _DISAGREEMENT * target.interval.margin
    return odd
