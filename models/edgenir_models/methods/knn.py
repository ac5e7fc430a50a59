"""k nearest neighbours, with k and the distance chosen by cross-validation."""

import numpy as np
from sklearn.metrics import pairwise_distances_chunked

from edgenir.operators import Neighbours
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import FitResult, Settings
from edgenir_models.methods.examples import Chain, Examples
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.tuning import Tuned, tune

MIN_NEIGHBOURS, MAX_NEIGHBOURS = 5, 21
DISTANCES = {1: "Manhattan", 2: "Euclidean"}
MAX_STORED = 2**25  # numbers: half of the largest model file
_MAX_SCORED = 600  # held-out scans, which choose k and the distance
_BLOCK_MB = 32


def fit(data: Dataset, settings: Settings) -> FitResult:
    return tune(data, settings, choose_neighbours, cwt=False)


def fit_on_cwt(data: Dataset, settings: Settings) -> FitResult:
    return tune(data, settings, choose_neighbours, cwt=True)


def choose_neighbours(examples: Examples) -> Tuned:
    features, y, folds = examples.features, examples.y, examples.folds()
    if features.size > MAX_STORED:
        raise InputError(
            f"kNN would store {features.size} numbers, and the limit is {MAX_STORED}. "
            "Shorten the spectra, as with --steps resample:points=200, or use another method."
        )
    max_count = min(MAX_NEIGHBOURS, min(len(fit_rows) for fit_rows, _ in folds))
    counts = np.arange(min(MIN_NEIGHBOURS, max_count), max_count + 1)
    # Scoring every scan would make the search grow with the square of the table.
    scored = np.random.default_rng(0).permutation(len(y))[:_MAX_SCORED]
    outputs = [_held_out(examples, scored, power, counts) for power in DISTANCES]
    losses = np.sum((np.array(outputs) - y[scored, None]) ** 2, axis=(1, 3))
    distance, at = divmod(int(losses.argmin()), len(counts))
    count, power = int(counts[at]), list(DISTANCES)[distance]

    def fit_chosen() -> Chain:
        neighbours = Neighbours(features.astype(np.float32), y, count, power)
        if not examples.classes:
            return (neighbours,)
        votes = _held_out(examples, np.arange(len(y)), power, counts[[at]])[:, 0]
        return neighbours, *as_probabilities(examples, votes)

    return Tuned(losses.min(), f"{count} neighbours by {DISTANCES[power]} distance", fit_chosen)


def _held_out(examples: Examples, rows: Indices, power: int, counts: Indices) -> Floats:
    """Return these rows' answers from the other folds, for each count of neighbours."""
    features, y = examples.features, examples.y
    outputs = np.empty((len(rows), len(counts), y.shape[1]))

    def nearest(distances: Floats, _: int) -> Indices:
        few = np.argpartition(distances, counts[-1] - 1, axis=1)[:, : counts[-1]]
        return np.take_along_axis(few, np.take_along_axis(distances, few, 1).argsort(axis=1), 1)

    for fit_rows, held in examples.folds():
        if (asked := np.isin(rows, held)).any():
            blocks = pairwise_distances_chunked(
                features[rows[asked]],
                features[fit_rows],
                reduce_func=nearest,
                metric=DISTANCES[power].lower(),
                working_memory=_BLOCK_MB,
            )
            sums = y[fit_rows][np.vstack(list(blocks))].cumsum(axis=1)
            outputs[asked] = sums[:, counts - 1] / counts[:, None]
    return outputs
