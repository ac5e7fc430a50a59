"""Folds for cross-validation. Every split keeps a physical sample whole on one side."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.model_selection import PredefinedSplit, StratifiedGroupKFold

from edgenir_converters.building.batches import batch_folds, batch_hold_out
from edgenir_converters.building.columns import cells_of, column_header
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import (
    Indices,
    count_samples,
    group_kfold,
    sample_means,
)
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

FORMS = (
    "kfold[:K], nested[:K], kennard-stone[:SHARE], within-level[:SHARE], column:NAME, batch:NAME"
)
MIN_TO_FIT = 4
MAX_FOLDS = 200
_USUAL_FOLDS = 10
_SCREEN_FOLDS = 15
_MANY_SCANS = 2000  # from here, five folds are as good as ten
_MANY_SAMPLES = 2000  # and from here, one of them
_USUAL_SHARE = 0.2
_MIN_SHARE_TO_DEPLOY = 2 / 3
_MIN_TO_COMPARE = 3  # folds
_BLOCK = 512
_TRAINING = ("train", "training", "cal", "calibration")
_TESTING = ("test", "testing", "val", "valid", "validation", "pred", "prediction")


class Split(NamedTuple):
    """Pairs of rows to fit on and rows to test on."""

    folds: list[tuple[Indices, Indices]]
    protocol: str


def make_split(cv: Any, data: Dataset, seed: int) -> Split:
    """Make the folds from `--split` text, a number of folds, a splitter or a list of row pairs."""
    if isinstance(cv, str | int):
        split = _parse(cv if isinstance(cv, str) else f"kfold:{cv}", data, seed)
    else:
        split = _by_splitter(cv, data)
    for fit_rows, held in split.folds:
        if (samples := count_samples(data.groups[fit_rows])) < MIN_TO_FIT or not len(held):
            raise InputError(
                f"The split {cv!r:.60} leaves {samples} samples to fit on and {len(held)} scans to "
                f"test on. It takes at least {MIN_TO_FIT} and 1. Choose another split."
            )
    return split


def default_split(data: Dataset, seed: int) -> Split:
    """Return the folds for a method that holds no samples out by itself."""
    if data.targets[0].screen:
        return _screen_split(data)
    count = _USUAL_FOLDS if len(data) < _MANY_SCANS else 5
    if data.batches is not None and batch_folds(data.groups, data.batches):
        return _across_batches(data, data.batches, count)
    if data.features and data.targets[0].classes:
        splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        folds = list(splitter.split(data.X, data.references[:, 0], data.groups))
        return Split(folds, "5-fold cross-validation by fruit, with the grid search inside it")
    split = k_fold(data, count, seed)
    if data.samples < _MANY_SAMPLES:
        return split
    return Split(split.folds[:1], "a fifth of the samples, held out from the whole search")


def comparison_split(data: Dataset, seed: int) -> Split:
    """Return folds across batches, if there are enough to test differences on, or else ten."""
    found = data.with_batches(min_folds=_MIN_TO_COMPARE)
    if found.batches is None:
        return make_split("kfold", data, seed)
    return Split(batch_folds(data.groups, found.batches), found.batch_protocol)


def _across_batches(data: Dataset, batches: Indices, count: int) -> Split:
    if data.samples >= _MANY_SAMPLES:
        return Split([batch_hold_out(data.groups, batches)], data.batch_protocol)
    folds = batch_folds(data.groups, batches, count) or batch_folds(data.groups, batches)
    return Split(folds, data.batch_protocol)


def network_hold_out(data: Dataset) -> tuple[Indices, Indices] | None:
    """Return rows to fit on and whole batches to test on, if that leaves most rows to fit on."""
    if data.batches is None or not batch_folds(data.groups, data.batches):
        return None
    fit, held = batch_hold_out(data.groups, data.batches)
    return (fit, held) if len(fit) >= _MIN_SHARE_TO_DEPLOY * len(data) else None


def _screen_split(data: Dataset) -> Split:
    """Authentic samples are cross-validated. The others, never fitted on, are one more fold."""
    pure, others = (np.flatnonzero(data.references[:, 0] == mark) for mark in (1, 0))
    folds = [(pure[a], pure[b]) for a, b in group_kfold(data.groups[pure], _SCREEN_FOLDS, seed=1)]
    protocol = f"{len(folds)}-fold cross-validation of the authentic samples"
    return Split([*folds, (pure, others)] if len(others) else folds, protocol)


def _parse(text: str, data: Dataset, seed: int) -> Split:
    kind, _, argument = (part.strip() for part in text.partition(":"))
    match kind.lower():
        case "kfold" | "k-fold" | "nested":
            return k_fold(data, _count(argument), seed)
        case "kennard-stone" | "within-level" as name:
            split = _kennard_stone(data, _share(argument), name == "within-level")
            log.warning(
                "Kennard-Stone tests on central samples: errors and intervals come out small."
            )
            return split
        case "column":
            return _by_column(data, column_header(data.table, argument or "split"))
        case "batch":
            return _by_batch(data, column_header(data.table, argument or "batch"))
    raise InputError(f"There is no split {text!r}. The splits are: {FORMS}.")


def _by_splitter(cv: Any, data: Dataset) -> Split:
    """A splitter that knows nothing of samples may part one. Its scans then leave the fit."""
    if isinstance(cv, PredefinedSplit) or not hasattr(cv, "split"):
        # These count the rows as they were given, before any was left out.
        given = cv.split() if isinstance(cv, PredefinedSplit) else cv
        pairs = [[np.flatnonzero(np.isin(data.rows, rows)) for rows in pair] for pair in given]
    else:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = list(cv.split(data.X, data.references[:, 0], data.groups))
    folds = [(fit[~np.isin(data.groups[fit], data.groups[held])], held) for fit, held in pairs]
    if any(len(kept) < len(fit) for (kept, _), (fit, _) in zip(folds, pairs, strict=True)):
        log.warning(
            "The split parts the scans of a sample. No fold is fitted on one that it tests."
        )
    name = type(cv).__name__ if hasattr(cv, "split") else "the given rows"
    return Split(folds, f"{len(folds)}-fold cross-validation by {name}")


def k_fold(data: Dataset, count: int, seed: int) -> Split:
    folds = group_kfold(data.groups, count, seed, order_by=data.references[:, 0])
    return Split(folds, f"nested {len(folds)}-fold cross-validation by sample")


def _count(text: str) -> int:
    if text and not (text.isdecimal() and 2 <= int(text) <= MAX_FOLDS):
        raise InputError(f"The number of folds must be from 2 to {MAX_FOLDS}, not {text!r}.")
    return int(text or _USUAL_FOLDS)


def _share(text: str) -> float:
    try:
        if 0 < (share := float(text or _USUAL_SHARE)) < 1:
            return share
    except ValueError:
        pass
    raise InputError(f"The share to test on must lie between 0 and 1, such as 0.2; not {text!r}.")


def _kennard_stone(data: Dataset, share: float, within_level: bool) -> Split:
    names, first = np.unique(data.groups, return_index=True)
    means = sample_means(data.X, data.groups)
    levels = data.references[first, 0] if within_level else np.zeros(len(names))
    training = np.zeros(len(names), dtype=bool)
    for level in np.unique(levels):
        members = np.flatnonzero(levels == level)
        count = max(1, round(len(members) * (1 - share)))
        training[members[kennard_stone(means[members], count)]] = True
    if within_level and training.all():
        raise InputError(
            f"No level of {data.targets[0].name} has enough physical samples to test on one. "
            "Repeat scans count as one sample. Use --split kennard-stone or kfold."
        )
    fits = np.isin(data.groups, names[training])
    protocol = "Kennard-Stone split by sample" + (" within each level" if within_level else "")
    return Split([(np.flatnonzero(fits), np.flatnonzero(~fits))], protocol)


def kennard_stone(rows: Floats, count: int) -> list[int]:
    """Return the two rows farthest apart, then each time the row farthest from all those chosen."""
    rows = rows - rows.mean(axis=0)
    squares = np.einsum("ij,ij->i", rows, rows)
    reach = [
        (squares[at : at + _BLOCK, None] + squares - 2 * rows[at : at + _BLOCK] @ rows.T).max(
            axis=1
        )
        for at in range(0, len(rows), _BLOCK)
    ]
    chosen = [int(np.concatenate(reach).argmax())]
    nearest = np.full(len(rows), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, cdist(rows[chosen[-1:]], rows, "sqeuclidean")[0])
        nearest[chosen[-1]] = -1
        chosen.append(int(nearest.argmax()))
    return chosen


def _cells(data: Dataset, header: str) -> np.ndarray:
    return np.array([cell.casefold() for cell in cells_of(data.table, header)])


def _by_column(data: Dataset, header: str) -> Split:
    cells = _cells(data, header)
    fits, tests = np.isin(cells, _TRAINING), np.isin(cells, _TESTING)
    if not (fits | tests).all():
        raise InputError(
            f"The column {header} holds {str(cells[~(fits | tests)][0])!r}. Each row must say "
            "train or test. To leave out each of its values in turn, use --split batch:COLUMN."
        )
    repeats = tests & np.isin(data.groups, data.groups[fits])
    if repeats.any():
        log.warning(
            f"Left out {repeats.sum()} test scans whose samples are among the training scans."
        )
    folds = [(np.flatnonzero(fits), np.flatnonzero(tests & ~repeats))]
    return Split(folds, f"the test rows of the column {header}")


def _by_batch(data: Dataset, header: str) -> Split:
    """A sample that spans batches is kept out of the fit whenever one of them is tested."""
    cells = _cells(data, header)
    batches = np.unique(cells)
    if "" in batches:
        raise InputError(f"{np.sum(cells == '')} rows have no {header}. Give each its batch.")
    if not 2 <= len(batches) <= MAX_FOLDS:
        raise InputError(f"{header} has {len(batches)} values, and 2 to {MAX_FOLDS} are allowed.")
    folds = []
    for batch in batches:
        held = np.flatnonzero(cells == batch)
        folds.append((np.flatnonzero(~np.isin(data.groups, data.groups[held])), held))
    return Split(folds, f"leaving out each of {len(batches)} values of {header}")
