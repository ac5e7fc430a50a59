"""Finds repeat scans that the sample names do not show.

Repeats have equal reference values, but so have distinct samples at one prepared level or of one
class. So each way to group such rows needs evidence: from labels, from the values, or the spectra.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

from edgenir_converters.building.fingerprints import last_digit
from edgenir_converters.building.grouping import linked
from edgenir_converters.building.samples import Indices, sample_means
from edgenir_devices.signals import Floats

_MIN_SAMPLES = 6  # fewer groups than this are classes or levels
_FEW_SCANS, _MANY_SCANS = 6, 12  # of one sample
_MIN_SHARE_REPEATED = 0.25  # of the rows
_ALIKE, _VERY_ALIKE = 0.7, 0.9  # the share of rows that are nearer to their own group
_Z = 3.0  # standard errors above chance
GAP, _WIDE_GAP = 0.35, 0.1  # the distance among repeats, over that to the next scan
_MIN_COUNTS, _CHANCE = 4, 1e-6  # different multiples, and the chance of so many by luck
_AGREEING = 0.1  # the variance among one sample's laboratory results, over that of all
_MIN_MEASURED = 3  # different values, to tell a laboratory's from prepared levels
_FAR_APART = 3  # in units of the values' last digit
_COMPONENTS = 12
_WINDOW = 1000  # rows that are compared at once
_DECIMAL = re.compile(r"(-?\d+)\.(\d{1,4})")
_SCAN_SUFFIX = re.compile(
    r"(?:[\s_.#(-]+(?:(?:rep\w{0,6}|scan|r|s)[\s_.#-]?)?\d{1,4}\)?|[\s_.-]+[a-z]|(?<=\d)[a-z]"
    r"|(?<=\d)(?:rep|scan|r)\d\d?|(?<=[a-z])\d)$"
)


class Repeats(NamedTuple):
    """Each row's sample as a number, and what showed it."""

    groups: Indices
    evidence: str


def find_repeats(
    references: Floats, labels: Mapping[str, Sequence[str]], spectra: Floats | None, numeric: bool
) -> Repeats | None:
    """Return the rows' samples, or None if no row seems to repeat another.

    `labels` are the columns that might name samples. `numeric` is false for classes.
    """
    # Missing values are made equal to each other, and to no real one.
    references = np.nan_to_num(references, nan=np.nan_to_num(references).min() - 1)
    levels = _numbered(references)
    measured = numeric and any(map(_ties_beyond_chance, references.T))
    scores = None if spectra is None else _scores(spectra, references, levels, numeric)
    for groups, evidence in _labelled(labels, levels):
        planned = groups.max() > levels.max() and _is_scan_plan(groups)
        if measured or planned or (scores is not None and _alike(scores, groups, levels)):
            return Repeats(groups, evidence)
    if measured:
        # A crowd at one value, such as the blanks, is a level.
        crowded = np.bincount(levels)[levels] > 3 * _usual_size(levels)
        within = np.arange(len(levels)) if scores is None else _near_equal(scores, levels, GAP)
        return Repeats(_numbered(levels, crowded * (within + 1)), "equal reference values")
    found = None if scores is None else _from_spectra(scores, levels, numeric)
    if (
        numeric
        and (size := _common_multiple(levels))
        and not (found and _in_multiples(found.groups, size))
    ):
        return Repeats(levels, f"reference values that recur in multiples of {size}")
    return found


def _from_spectra(scores: Floats, levels: Indices, numeric: bool) -> Repeats | None:
    runs = np.concatenate([[0], np.cumsum(np.diff(levels) != 0)])
    evidence = "equal reference values and like spectra"
    if (groups := _regular_runs(scores, runs)) is not None:
        return Repeats(groups, f"{evidence} in consecutive rows")
    near = _near_equal(scores, levels, GAP)
    if _share_repeated(near) > 1 - _MIN_SHARE_REPEATED:
        return Repeats(near, evidence)
    for groups in (runs, levels) if numeric else (runs,):
        if _could_be_samples(groups) and _alike(scores, groups, levels):
            return Repeats(groups, evidence)
    if not _could_be_samples(near) or len(near) - near.max() <= _MIN_SAMPLES:
        # Chance makes a few pairs that near.
        near = _near_equal(scores, levels, _WIDE_GAP)
    return Repeats(near, evidence) if _share_repeated(near) else None


def _labelled(labels: Mapping[str, Sequence[str]], levels: Indices) -> Iterator[Repeats]:
    """Yield the groupings by a column, or by names less their endings, that keep to one level."""
    found = []
    for header, cells in labels.items():
        for named, evidence in _groupings(header, cells):
            groups = _numbered(named, levels)
            ties, kept = (len(cells) - 1 - each.max() for each in (named, groups))
            if kept >= 0.9 * ties and _could_be_samples(groups):
                found.append(Repeats(groups, f"{evidence}, with equal reference values"))
                break
    # The finest first, as a rounded laboratory value joins samples by chance.
    yield from sorted(found, key=lambda repeats: -repeats.groups.max())


def _groupings(header: str, cells: Sequence[str]) -> Iterator[Repeats]:
    """Yield the rows grouped by their cells, and by their cells less the endings."""
    texts = [cell.strip().casefold() for cell in cells]
    readings = [(texts, header)]
    if not _are_decimals(texts):
        stems = [_SCAN_SUFFIX.sub("", text) for text in texts]
        readings.append((stems, f"{header} less its endings"))
    for keys, evidence in readings:
        unnamed = np.array([not key for key in keys]) * np.arange(1, len(keys) + 1)
        named = _numbered(np.unique(keys, return_inverse=True)[1], unnamed)
        # Blank cells must not let a column of a few classes pass for many samples' names.
        few = len(set(keys) - {""}) < _MIN_SAMPLES and np.bincount(named).max() > _MANY_SCANS
        if not few:
            yield Repeats(named, evidence)


def _are_decimals(texts: Sequence[str]) -> bool:
    """Return whether cells such as 12.1 are measurements, rather than sample 12's first scan.

    Scans are numbered in turn, so a sample's endings have no gaps, and are equally common.
    """
    endings: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for text in texts:
        if found := _DECIMAL.fullmatch(text):
            endings[found[1]][int(found[2])] += 1
    if sum(each.total() for each in endings.values()) <= sum(map(bool, texts)) / 2:
        return False
    in_turn = [
        max(each) - min(each) < len(each) and len(set(each.values())) == 1
        for each in endings.values()
        if len(each) > 1
    ]
    return sum(in_turn) <= len(in_turn) / 2


def find_subsamples(references: Floats, labels: Mapping[str, Sequence[str]]) -> Repeats | None:
    """Return the rows' samples, if a label groups them as a plan of subsamples would.

    Each cup or side of a sample may have its own name, and its own laboratory result. So these
    groups are small and of one size, and their numbers agree nearly, if not exactly.
    """
    references = np.nan_to_num(references)
    levels = np.unique(references, axis=0)
    if len(levels) < _MIN_SAMPLES:
        return None
    for header, cells in labels.items():
        for groups, evidence in _groupings(header, cells):
            if not (_could_be_samples(groups) and _is_scan_plan(groups)):
                continue
            gaps = references - sample_means(references, groups)[groups]
            within = np.sum(gaps**2, axis=0) / (len(groups) - 1 - groups.max())
            prepared = groups.max() + 1 == len(levels) and _are_round(levels.ravel())
            if not prepared and (within <= _AGREEING * references.var(axis=0)).all():
                return Repeats(groups, f"{evidence}, with equal or close reference values")
    return None


def _ties_beyond_chance(values: Floats) -> bool:
    """Return whether these are laboratory values that recur more often than rounding explains.

    By chance, a value is less likely to recur than to have a neighbour one digit away.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _MIN_MEASURED:
        return False
    steps = np.diff(distinct)
    if len(distinct) < _MIN_SAMPLES:  # too few for chance to be counted
        apart = np.median(steps) > _FAR_APART * last_digit(distinct[None])[0]
        return bool(apart and counts.min() > 1 and not _are_round(distinct))
    # The commonest step is the digit where a stray value lies off the others' grid.
    commonest = np.unique(np.rint(steps / steps.min()), return_counts=True)[1].max()
    neighbours = 2 * commonest / len(steps)
    return bool(not _are_round(distinct) and np.mean(counts > 1) > neighbours + 0.3)


def _are_round(values: Floats) -> bool:
    """Return whether most values have two digits at most, as prepared levels do."""
    sample = values[:: 1 + len(values) // _WINDOW]
    return bool(np.mean([float(f"{value:.2g}") == value for value in sample]) >= 0.5)


def _common_multiple(levels: Indices) -> int | None:
    """Return the scans per sample, if values recur in multiples of it more often than by chance.

    Prepared levels have one or two counts. Rounded laboratory values have many.
    """
    counts = np.bincount(levels)
    for size in range(_MANY_SCANS, 1, -1):
        whole = counts[counts % size == 0]
        chance = stats.binom.sf(len(whole) - 1, len(counts), 1 / size)
        if len(set(whole)) >= _MIN_COUNTS and chance < _CHANCE and _in_multiples(levels, size):
            return size
    return None


def _in_multiples(groups: Indices, size: int) -> bool:
    return bool(np.mean(np.bincount(groups) % size == 0) > 1 - _MIN_SHARE_REPEATED)


def _scores(spectra: Floats, references: Floats, levels: Indices, numeric: bool) -> Floats:
    """Return the spectra's main components, less what the reference values explain."""
    rows = spectra[:, :: 1 + spectra.shape[1] // 256]
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= rows.std(axis=1, keepdims=True) + 1e-300
    rows -= rows.mean(axis=0)
    if numeric and levels.max() + 1 >= _MIN_SAMPLES:
        basis = np.linalg.qr(references - references.mean(axis=0))[0]
        rows -= basis @ (basis.T @ rows)
    scores, sizes, _ = randomized_svd(rows, min(_COMPONENTS, *rows.shape), n_iter=2, random_state=0)
    # Half whitened, so that scatter does not drown the chemistry, nor noise both.
    return np.asarray(scores * np.sqrt(sizes))


def _alike(scores: Floats, groups: Indices, levels: Indices) -> bool:
    """Return whether rows are nearer to their own group than to as many rows of the next ones.

    Those are at the same level or next to it. If they are as near, a model cannot tell a group
    by anything but its level, and gains nothing from having seen it.
    """
    order = np.lexsort((groups, levels))
    edges = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
    spans = [(a, b) for a, b in pairwise(edges) if b - a > 1]
    nearer, pairs = [], 0
    for start, stop in spans[:: 1 + len(spans) // _WINDOW]:
        own = order[start:stop][:_WINDOW]
        count = len(own) - 1
        others = (
            order[stop : stop + count] if stop + count <= len(order) else order[:start][-count:]
        )
        distances = cdist(scores[own], scores[np.concatenate([own, others])])
        np.fill_diagonal(distances, np.inf)
        nearer.append(np.mean(distances.argmin(axis=1) < len(own)))
        pairs += len(own) // 2
    needed = _ALIKE if _usual_size(groups) <= _MANY_SCANS else _VERY_ALIKE
    return bool(np.mean(nearer) >= max(needed, min(0.5 + _Z * 0.5 / pairs**0.5, 0.99)))


def _regular_runs(scores: Floats, runs: Indices) -> Indices | None:
    """Cut runs of equal reference values into equal parts, if the spectra jump at the cuts."""
    lengths = np.bincount(runs)
    place = np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]
    inside = place[1:] > 0
    ranks = stats.rankdata(np.linalg.norm(np.diff(scores, axis=0), axis=1)[inside])
    best, best_z = None, _Z + 0.5  # stricter, as many sizes are tried
    for size in range(2, 2 * _MANY_SCANS + 2):
        cuts = place[1:][inside] % size == 0
        if not cuts.any() or np.mean(lengths[runs] % size == 0) < 0.75:
            continue
        jumps, steps = cuts.sum(), (~cuts).sum()
        larger = (ranks[cuts].mean() - (jumps + 1) / 2) / steps  # Mann and Whitney's U, as a share
        z = (larger - 0.5) * np.sqrt(12 * jumps * steps / (len(ranks) + 1))
        if larger > _ALIKE and z > best_z:
            # A cut with no jump lies within a sample that was scanned more often.
            starts = place == 0
            starts[1:][inside] = cuts & (ranks > np.median(ranks[~cuts]))
            best, best_z = np.cumsum(starts) - 1, z
    return best


def _near_equal(scores: Floats, levels: Indices, gap: float) -> Indices:
    """Group a few rows of one level if every other row is much farther from them.

    Where that groups many rows, it shows how far apart repeats lie, and others as near join too.
    """
    order = np.lexsort((scores[:, 0], levels))
    sizes, links = np.bincount(levels), []
    for rows in np.array_split(order, 1 + len(order) // _WINDOW):
        distances = cdist(scores[rows], scores[rows])
        np.fill_diagonal(distances, -1)
        count = min(_MANY_SCANS + 1, len(rows))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        apart = np.take_along_axis(distances, nearest, 1)
        nearest, apart = rows[np.take_along_axis(nearest, apart.argsort(1), 1)], np.sort(apart, 1)
        same = np.logical_and.accumulate(levels[nearest] == levels[rows, None], axis=1)
        ends = same[:, 1:-1] & (apart[:, 1:-1] < gap * apart[:, 2:])
        if len(sizes) < _MIN_SAMPLES:  # a whole class is not a sample
            ends &= np.arange(2, count) < sizes[levels[rows], None]
        mates = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        if mates.any(axis=1).mean() > _MIN_SHARE_REPEATED:
            mates |= same[:, 1:-1] & (apart[:, 1:-1] < 2 * np.median(apart[:, 1:-1][mates]))
        row, mate = np.nonzero(mates)
        links.append([rows[row], nearest[row, mate + 1]])
    return linked(len(levels), *np.concatenate(links, axis=1))


def _numbered(*keys: Floats | Indices) -> Indices:
    """Number the rows by their keys, in sorted order."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def _could_be_samples(groups: Indices) -> bool:
    return groups.max() + 1 >= _MIN_SAMPLES and _share_repeated(groups) >= _MIN_SHARE_REPEATED


def _is_scan_plan(groups: Indices) -> bool:
    """Return whether most rows are in small groups of one size. Chance ties come in all sizes."""
    size = _usual_size(groups)
    return bool(size <= _FEW_SCANS and np.mean(np.bincount(groups)[groups] == size) > 0.6)


def _share_repeated(groups: Indices) -> float:
    return float(np.mean(np.bincount(groups)[groups] > 1))


def _usual_size(groups: Indices) -> float:
    sizes = np.bincount(groups)
    return float(np.median(sizes[sizes > 1]))
