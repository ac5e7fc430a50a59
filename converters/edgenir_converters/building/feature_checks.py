"""The outlier check of a model of named features: Mahalanobis distance over all of them."""

import sys

import numpy as np
from sklearn.preprocessing import StandardScaler

from edgenir.modelfile.manifest import Checks
from edgenir.operators import Affine
from edgenir_converters.building.checks import tail_limit
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_devices.signals import Floats

_FENCE = 1.5  # interquartile ranges
_MIN_KEPT = 3  # of a class
_MIN_VARIANCE = 0.01  # a volume that is computed from length and width leaves none


def inliers(X: Floats, labels: Indices) -> Indices:
    """Return the rows within Tukey's fences. A class that lies mostly beyond them stays whole."""
    low, high = np.percentile(X, [25, 75], axis=0)
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    within = ((low - reach <= X) & (high + reach >= X)).all(axis=1)
    for label in np.unique(labels):
        rows = labels == label
        if within[rows].sum() < max(rows.sum() / 2, _MIN_KEPT):
            within[rows] = True
    return np.flatnonzero(within)


def standardiser(X: Floats) -> Affine:
    scaler = StandardScaler().fit(X)
    return Affine(1 / scaler.scale_, -scaler.mean_ / scaler.scale_)


def fit_feature_checks(data: Dataset) -> tuple[Affine, Checks]:
    """Return the scaling that the checks come after, and the checks. Only T² can refuse a row."""
    labels = data.references[:, 0].astype(np.intp) * bool(data.targets[0].classes)
    kept = data.X[inliers(data.X, labels)]
    scaling = standardiser(kept)
    rows = scaling(kept)
    variances, components = np.linalg.eigh(rows.T @ rows / (len(rows) - 1))
    weights = 1 / np.maximum(variances, _MIN_VARIANCE)
    t2 = (scaling(data.X) @ components) ** 2 @ weights
    # A rare grade may lie far from the rest, and a typical fruit of it is no outlier.
    typical = max(np.median(t2[labels == label]) for label in np.unique(labels))
    return scaling, Checks(
        max_power=sys.float_info.max,
        min_variance=-sys.float_info.max,
        snv=False,
        centre=np.zeros(len(data.features)),
        components=np.ascontiguousarray(components.T),
        weights=weights,
        t2_limit=max(tail_limit(t2, data.groups), 2 * float(typical)),
        q_limit=1.0,
    )
