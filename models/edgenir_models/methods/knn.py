"""k nearest neighbours, with k and the distance chosen by cross-validation."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from edgenir.operators import Neighbours
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_models.methods.base import FitResult, Settings
from edgenir_models.methods.examples import Chain, Examples
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.tuning import Tuned, tune

MIN_NEIGHBOURS, MAX_NEIGHBOURS = 5, 21
DISTANCES = {1: "Manhattan", 2: "Euclidean"}
MAX_STORED = 2**25  # numbers: half of the largest model file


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
    outputs = np.empty((len(DISTANCES), len(y), len(counts), y.shape[1]))
    for by_count, power in zip(outputs, DISTANCES, strict=True):
        for fit_rows, held in folds:
            index = NearestNeighbors(n_neighbors=max_count, p=power, algorithm="brute")
            nearest = index.fit(features[fit_rows]).kneighbors(features[held])[1]
            sums = y[fit_rows][nearest].cumsum(axis=1)
            by_count[held] = sums[:, counts - 1] / counts[:, None]
    losses = np.sum((outputs - y[:, None]) ** 2, axis=(1, 3))
    distance, at = divmod(int(losses.argmin()), len(counts))
    count, power = int(counts[at]), list(DISTANCES)[distance]

    def fit_chosen() -> Chain:
        neighbours = Neighbours(features.astype(np.float32), y, count, power)
        return neighbours, *as_probabilities(examples, outputs[distance, :, at])

    return Tuned(losses.min(), f"{count} neighbours by {DISTANCES[power]} distance", fit_chosen)
