"""Finds the column that marks batches, and makes folds that each hold whole batches out."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from edgenir.modelfile.manifest import Target
from edgenir_converters.building.columns import Table, cells_of
from edgenir_converters.building.intervals import CONFORMAL_SAMPLES
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_devices.readers.cells import is_missing_label, label_key
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

MAX_BATCH_FOLDS = 10
_MIN_SHARED_FOLDS = 6
_MIN_SAMPLES_TO_FIT = 6
_MIN_SHARE_TO_FIT = 0.2
_MIN_VARIANCE_TO_FIT = 0.2  # of the reference values'
_MIN_SHARED_BATCHES = 3

_BATCH = (
    "batch|lot|lote|lotto|charge|delivery|shipment|session|campaign|harvest|vintage"
    "|day|date|week|month|season|year|datum|woche|jahr|saison|jour|semaine|fecha|semana"
)
_INSTRUMENT = "instrument|device|spectrometer|scanner"
_QUALIFIER = (
    "id|no|nr|num|number|code|name|serial|of|scan|scanning|measurement|measuring|analysis"
    "|sample|sampling|collection|production|crop|growing|calendar|time"
)
_TIME_OF_DAY = re.compile(r"[T\s]+\d{1,2}:\d\d.*")


def batch_columns(table: Table, taken: Collection[str]) -> Iterator[tuple[str, Indices]]:
    """Yield each column whose header plainly marks a batch, with the rows' batches as numbers.

    Time comes before instruments, and few batches before many: that is the sterner test.
    """
    columns = {header: cells_of(table, header) for header in table.columns if header not in taken}
    if isinstance(table, Spectra) and table.instruments and "instrument" not in taken:
        columns.setdefault("instrument", list(table.instruments))
    for words in (_BATCH, _INSTRUMENT):
        found = [
            (header, _numbered(cells))
            for header, cells in columns.items()
            if marks_batches(header, words)
        ]
        yield from sorted(found, key=lambda column: column[1].max())


def marks_batches(header: str, words: str = f"{_BATCH}|{_INSTRUMENT}") -> bool:
    """Return whether a header, such as `Batch no.` or `scan_date`, plainly marks batches."""
    pattern = rf"({_QUALIFIER})*({words})({words}|{_QUALIFIER})*"
    return len(header) < 50 and bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", header.casefold())))


def has_batches(groups: Indices, batches: Indices) -> bool:
    """Return whether there are several batches, and a batch is more than one sample's label."""
    count = count_samples(batches)
    return count > 1 and len(np.unique([groups, batches], axis=1).T) >= 1.5 * count


def obstacle(
    header: str, groups: Indices, batches: Indices, targets: Sequence[Target], references: Floats
) -> str | None:
    """Return why a model cannot be validated across these batches, or None if it can."""
    if _are_shared(groups, batches):
        if re.search(_INSTRUMENT, header.casefold()):
            return "the same samples were scanned on each, which calibrates for just those"
        if count_samples(batches) < _MIN_SHARED_BATCHES:
            return "the same samples are in both of its values"
    folds = batch_folds(groups, batches)
    tested = np.concatenate([held for _, held in folds] or [groups[:0]])
    if count_samples(groups[tested]) < min(CONFORMAL_SAMPLES, count_samples(groups)):
        return "too few samples lie outside its largest value"
    for rows in (*(fit for fit, _ in folds), tested):
        for target, values in zip(targets, references.T, strict=True):
            if target.classes and (lost := np.setdiff1d(values, values[rows])).size:
                label = target.classes[int(lost[0])]
                return f"all samples of {label} share one value, which the model may learn instead"
            if not target.classes and values[rows].var() < _MIN_VARIANCE_TO_FIT * values.var():
                return f"it goes with the level of {target.name}, so the model may learn it instead"
    return None


def batch_folds(
    groups: Indices, batches: Indices, max_folds: int = MAX_BATCH_FOLDS
) -> list[tuple[Indices, Indices]]:
    """Return (fit, held-out) rows that share neither a batch nor a sample.

    Past `max_folds`, neighbouring batches are held out together. If most samples are in several
    batches, as when rescanned each day, each is tested in only one. A batch so large that too
    little would be left to fit on is not held out. So some rows may never be tested.
    """
    batch = np.unique(batches, return_inverse=True)[1]
    count = min(batch.max() + 1, max_folds)
    block = batch * count // (batch.max() + 1)
    tests = [block == at for at in range(count)]
    if _are_shared(groups, block):
        parts = count * -(-min(_MIN_SHARED_FOLDS, max_folds) // count)
        sample = np.unique(groups, return_inverse=True)[1]
        # A sample goes to the first part, from its own turn on, whose batch it has a scan in.
        waits = np.full(sample.max() + 1, count)
        np.minimum.at(waits, sample, (block - sample) % count)
        part = (sample + waits[sample]) % parts
        tests = [(part == at) & tests[at % count] for at in range(parts)]
    folds = [
        (np.flatnonzero(~np.isin(groups, groups[held]) & (block != block[held[0]])), held)
        for held in map(np.flatnonzero, tests)
        if len(held)
    ]
    needed = max(_MIN_SAMPLES_TO_FIT, _MIN_SHARE_TO_FIT * count_samples(groups))
    return [(fit, held) for fit, held in folds if count_samples(groups[fit]) >= needed]


def batch_hold_out(groups: Indices, batches: Indices) -> tuple[Indices, Indices]:
    """Return one (fit, held-out) pair, for a method that can afford only one fit.

    Every other batch is held out, from the last but one, up to about a quarter of the samples.
    """
    folds = batch_folds(groups, batches)
    wanted = max(CONFORMAL_SAMPLES, count_samples(groups) / 5)
    (fit, held), *others = folds[-2::-2] + folds[::-2]
    for other_fit, other_held in others:
        left = np.intersect1d(fit, other_fit)
        if count_samples(groups[held]) < wanted and len(left) >= len(groups) / 2:
            fit, held = left, np.union1d(held, other_held)
    return fit, held


def _are_shared(groups: Indices, batches: Indices) -> bool:
    """Return whether most samples have scans in more than one batch."""
    counts = np.unique(np.unique([groups, batches], axis=1)[0], return_counts=True)[1]
    return bool(np.mean(counts > 1) > 0.5)


def _numbered(cells: Sequence[str]) -> Indices:
    """Number the batches as they first appear. Rows with none make one batch."""
    numbers: dict[str | float, int] = {}
    keys = ("" if is_missing_label(c) else label_key(_TIME_OF_DAY.sub("", c)) for c in cells)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
