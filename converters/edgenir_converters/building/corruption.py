"""Scans that no model may accept, made from its own calibration, to keep its limits honest."""

import numpy as np

from edgenir.inference.pipeline import Pipeline, Q
from edgenir.modelfile.manifest import Checks
from edgenir.operators import Operator
from edgenir_devices.signals import Floats, convert_signal

_MAX_SCANS = 300


def corrupted_spectra(scans: Floats) -> list[Floats]:
    """White noise of the same size, and the scans reversed or under the wrong signal."""
    return [
        np.random.default_rng(0).normal(scans.mean(), scans.std(), scans.shape),
        scans[:, ::-1],
        convert_signal(scans, "absorbance", "reflectance"),
        convert_signal(scans, "reflectance", "absorbance"),
    ]


def tighten_q_limit(checks: Checks, front: tuple[Operator, ...], scans: Floats) -> Checks:
    """Lower Q's limit until corrupted scans are refused.

    A few odd calibration samples can stretch Q's limit until nonsense fits under it. The limit
    comes down to a fifth of the nearest nonsense, if the calibration stays well inside.
    """
    scans = scans[:: -(-len(scans) // _MAX_SCANS)]
    pipeline = Pipeline(front, checks, ())
    own = np.quantile(pipeline.table(scans)[Q], 0.99)
    spoilt = np.concatenate([pipeline.table(rows)[Q] for rows in corrupted_spectra(scans)])
    nearest = np.min(spoilt[spoilt > 4 * own], initial=np.inf)
    share = min(1, max(nearest / 5, 2 * own))
    return checks._replace(q_limit=checks.q_limit * float(share))
