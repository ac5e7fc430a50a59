"""Repeat scans of one sample, pooled into one result."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import dist, isnan, sqrt

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import batch, reasons
from edgenir.inference.decision import ATYPICAL, BEYOND_RANGE, OK, OUTLIER, half_width
from edgenir.inference.pipeline import WIDENING
from edgenir.inference.result import Repeats
from edgenir.inference.results import Results
from edgenir.inference.runtime import Runtime
from edgenir.inference.scans import ReasonSource
from edgenir.modelfile.manifest import Target
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# In margins. Two scans whose whole error is noise differ by √2 margins once in twenty.
_DISAGREEMENT = 1.5
_MAX_PLAIN_SCANS = 64  # for so few, plain floats beat NumPy's cost per call


def pool(model: Runtime, batches: Iterable[tuple[Results, Sequence[str]]]) -> Results:
    """One result for each label, in order of first appearance. A blank label joins nothing."""
    batches = list(batches)
    if len(batches) == 1 and len(batches[0][0]) <= _MAX_PLAIN_SCANS:
        results, labels = batches[0]
        readings, status = results.table()
        each = readings.T.tolist()
        if plain := pool_sound_group(model, results.source, each, status.tolist(), labels):
            return plain
    groups = _Groups(model, _Scans(batches))
    return Results(model, groups, groups.readings, groups.status)


def pool_sound_group(
    model: Runtime,
    source: ReasonSource,
    each: list[list[float]],
    status: Sequence[int],
    labels: Sequence[str],
) -> Results | None:
    """Pool the usual case, a few sound scans of one sample, from each scan's readings.

    Return None for any other case.
    """
    count = len(each)
    if not (1 < count == len(labels) == status.count(OK) and len(set(map(str, labels))) == 1):
        return None
    name, rows = str(labels[0]).strip(), list(zip(*each, strict=True))
    cautioned = source.any_cautions and source.cautioned().any()
    if not name or cautioned or not _surely_agree(model, rows):
        return None
    means = [sum(row) / count for row in rows]
    return Results(model, _SoundGroup(model, source, name, rows, means), means, OK)


def _surely_agree(model: Runtime, rows: Sequence[Sequence[float]]) -> bool:
    """Whether every target is a number, with no two scans far enough apart to disagree."""
    widening = min(rows[WIDENING])
    for target, span in model.output_spans:
        if target.classes or target.screen:
            return False
        low, high = min(rows[span.start]), max(rows[span.start])
        if interval := target.interval:
            width = min(half_width(interval, low, widening), half_width(interval, high, widening))
            if high - low > _DISAGREEMENT * width:
                return False
    return True


class _SoundGroup(ReasonSource):
    """One group whose scans are all sound and agree, so that all are used."""

    count, any_cautions = 1, False

    def __init__(
        self,
        model: Runtime,
        scans: ReasonSource,
        name: str,
        rows: Sequence[Sequence[float]],
        means: list[float],
    ) -> None:
        self._scans, self._widenings = scans, rows[WIDENING]
        spreads: dict[str, float | None] = {
            target.name: dist(rows[span.start], [means[span.start]] * scans.count)
            / sqrt(scans.count - 1)
            for target, span in model.output_spans
        }
        self.samples, self.repeats = [name], [Repeats(scans.count, scans.count, spreads, ())]

    def cautions(self, row: int) -> list[Reason]:
        return []

    def refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]:
        return []

    def wide_interval(self, row: int, widening: float) -> Reason:
        return self._scans.wide_interval(self._widenings.index(max(self._widenings)), widening)


class _Scans:
    """The scans of all the batches, numbered through."""

    def __init__(self, batches: Iterable[tuple[Results, Sequence[str]]]) -> None:
        self.labels: list[str] = []
        self._batches: list[Results] = []
        self._starts: list[int] = []
        for results, labels in batches:
            if len(labels) != len(results):
                raise InputError(
                    f"There are {len(labels)} group labels for {len(results)} spectra."
                )
            self._batches.append(results)
            self._starts.append(len(self.labels))
            self.labels += map(str.strip, map(str, labels))
        readings, status = zip(*(results.table() for results in self._batches), strict=True)
        self.readings, self.status = np.concatenate(readings, axis=1), np.concatenate(status)
        self.cautioned = np.concatenate([results.source.cautioned() for results in self._batches])

    def origin(self, scan: int) -> tuple[ReasonSource, int]:
        batch = bisect_right(self._starts, scan) - 1
        return self._batches[batch].source, int(scan) - self._starts[batch]

    def name(self, scan: int) -> str:
        source, row = self.origin(scan)
        return str(row + 1) if source.samples is None else source.samples[row]

    def first_alike(self) -> Indices:
        """For each scan, the first with the same label."""
        firsts: dict[str, int] = {}
        keys = enumerate(map(str.casefold, self.labels))
        return np.array([firsts.setdefault(key, scan) if key else scan for scan, key in keys], int)


class _Groups(ReasonSource):
    """Each group is explained by its lead: the one scan that best shows its status."""

    def __init__(self, model: Runtime, scans: _Scans) -> None:
        self._model, self._scans = model, scans
        firsts = scans.first_alike()
        self._members = firsts.argsort(kind="stable")  # the scans, group after group
        self._starts = np.flatnonzero(self._members == firsts[self._members])
        self._sizes = np.bincount(firsts)[self._members[self._starts]]
        self.count = len(self._starts)
        names = self._members[self._starts].tolist()
        self.samples = [scans.labels[first] or scans.name(first) for first in names]

        self.readings = np.empty((len(scans.readings), self.count))
        self.status, self._leads, self._used_counts = np.empty((3, self.count), int)
        self._used, self._disagrees = np.zeros((2, len(firsts)), bool)
        self._cautioned = np.zeros(self.count, bool)
        for groups, used in self._by_scans_used():
            readings, status = scans.readings[:, used], scans.status[used]
            lead, rank = _lead_and_status(model, readings, status)
            mean = readings.sum(axis=1) / len(used)
            if (beyond := (status == BEYOND_RANGE).any(axis=0) & (rank != ATYPICAL)).any():
                # At the edge of the range, the mean decides.
                rank = np.where(
                    beyond, batch.statuses(model.checks, model.output_spans, mean), rank
                )
                lead = np.where(beyond & (rank != OK), status.argmax(axis=0), lead)
            disagrees = _disagreeing(model, readings, status) & (rank == OK)
            self.readings[:, groups], self.status[groups] = mean, rank
            self._leads[groups] = used[lead, np.arange(len(groups))]
            self._used[used], self._disagrees[used] = True, disagrees
            self._used_counts[groups] = len(used) * (rank >= OK)
            self._cautioned[groups] = (disagrees | scans.cautioned[used]).any(axis=0)
        self.any_cautions = bool(self._cautioned.any())

    def _by_scans_used(self) -> Iterator[tuple[Indices, Indices]]:
        """Groups that use equally many scans, and those scans: a column for each group.

        The good scans are used if they outnumber the outliers, and else one refused scan.
        Otherwise one lucky scan could carry a foreign sample.
        """
        status = self._scans.status[self._members]
        good, outlier = status >= OK, status == OUTLIER
        good_counts, outlier_counts = np.add.reduceat([good, outlier], self._starts, 1, int)
        sound = good_counts > outlier_counts
        with_sound = np.repeat(sound, self._sizes)
        eligible = np.where(with_sound, good, outlier | np.repeat(outlier_counts == 0, self._sizes))
        places = np.flatnonzero(eligible)
        firsts, counts = places.searchsorted(self._starts), np.where(sound, good_counts, 1)
        for count in set(counts.tolist()):
            groups = np.flatnonzero(counts == count)
            yield groups, self._members[places[firsts[groups] + np.arange(count)[:, None]]]

    @cached_property
    def repeats(self) -> list[Repeats]:  # type: ignore[override]
        names = [target.name for target in self._model.targets if target.width == 1]
        counts = self._sizes.tolist(), self._used_counts.tolist()
        facts = zip(*counts, self._spreads().tolist(), self.status.tolist(), strict=True)
        return [
            Repeats(
                scans,
                used,
                {
                    name: None if isnan(spread) else spread
                    for name, spread in zip(names, spreads, strict=True)
                    if status == OK
                },
                self._disagreeing(group) if self._cautioned[group] else (),
            )
            for group, (scans, used, spreads, status) in enumerate(facts)
        ]

    def _spreads(self) -> Floats:
        """A row for each group and a column for each number. NaN with fewer than two scans."""
        rows = [span.start for target, span in self._model.output_spans if target.width == 1]
        with np.errstate(all="ignore"):
            means = np.repeat(self.readings[rows], self._sizes, axis=1)
            squares = (self._scans.readings[rows][:, self._members] - means) ** 2
            sums = np.add.reduceat(np.where(self._used[self._members], squares, 0), self._starts, 1)
            spreads: Floats = np.sqrt(sums / (self._used_counts - 1))
        return spreads.T

    def _members_of(self, group: int) -> Indices:
        return self._members[self._starts[group] :][: self._sizes[group]]

    def _disagreeing(self, group: int) -> tuple[int, ...]:
        return tuple((np.flatnonzero(self._disagrees[self._members_of(group)]) + 1).tolist())

    def cautioned(self) -> Mask:
        return self._cautioned

    def cautions(self, row: int) -> list[Reason]:
        if not self._cautioned[row]:
            return []
        origins = (self._scans.origin(scan) for scan in self._members_of(row) if self._used[scan])
        cautions = [reason for source, at in origins for reason in source.cautions(at)]
        if disagreeing := self._disagreeing(row):
            cautions.append(reasons.repeats_disagree(disagreeing))
        return list(dict.fromkeys(cautions))

    def refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]:
        scans, lead = self._scans, self._leads[row]
        source, at = scans.origin(lead)
        return source.refusal(at, int(scans.status[lead]), scans.readings[:, lead].tolist())

    def alarm(self, row: int) -> Reason:
        source, at = self._scans.origin(self._leads[row])
        return source.alarm(at)

    def wide_interval(self, row: int, widening: float) -> Reason:
        members = self._members_of(row)
        members = members[self._used[members]]
        source, at = self._scans.origin(members[self._scans.readings[WIDENING, members].argmax()])
        return source.wide_interval(at, widening)


def _lead_and_status(model: Runtime, readings: Floats, status: Indices) -> tuple[Indices, Indices]:
    """The last two axes, here and below, are a group's scans and the groups."""
    for target, span in model.output_spans:
        if target.screen:
            distances = readings[span.start]
            caught = (distances.mean(axis=0) > 1) & (status == ATYPICAL).any(axis=0)
            return distances.argmax(axis=0), np.where(caught, ATYPICAL, np.minimum(status[0], OK))
    return np.zeros_like(status[0]), status[0]


def _disagreeing(model: Runtime, readings: Floats, status: Indices) -> Mask:
    disagrees: Mask = status == ATYPICAL
    for target, span in model.output_spans:
        if target.interval and len(status) > 1:
            disagrees |= _stands_apart(target, target.interval.margin, readings, span)
    return disagrees


def _stands_apart(target: Target, margin: float, readings: Floats, span: slice) -> Mask:
    outputs = readings[span]
    if target.classes:  # a scan that on its own rules the pooled class out
        called = outputs.mean(axis=1).argmax(axis=0)
        probability = np.take_along_axis(outputs, called[None, None], axis=0)[0]
        apart: Mask = (1 - probability > margin) & (outputs.argmax(axis=0) != called)
    else:
        values = outputs[0]
        usual = values[::-1] if len(values) == 2 else np.median(values, axis=0)
        widths = batch.half_widths(target, values, readings[WIDENING])
        apart = np.abs(values - usual) > _DISAGREEMENT * widths
    return apart
