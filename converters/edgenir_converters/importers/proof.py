"""Holds a model file to the answers of the model that it was made from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgenir.inference.pipeline import OUTPUTS
from edgenir.model import Model
from edgenir.operators import Operator, run
from edgenir_converters.importers.imported import Imported
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_OF_SPREAD = 1e-3
_OF_SIZE = 2e-5  # float32's rounding, through a deep network
_TIE = 1e-4  # in probability
_MIXTURES = 400
_ON_AN_EDGE = 0.01  # the share of them that rounding may tip into another class


def prove_same_answers(
    model: Model,
    spectra: Spectra,
    source: Imported,
    before: Sequence[Operator],
    after: Sequence[Operator],
) -> str:
    """Refuse a model whose answers differ from its source's, or else say how well they agree.

    `before` and `after` are the operators that surround the source in the model.
    """
    outputs = slice(OUTPUTS, model.output_spans[-1][1].stop)
    found = model.pipeline.table(spectra.values)[outputs].T
    wanted = run(after, source.answers(run(before, spectra.values)))
    if source.classes:
        different = ~(found[np.arange(len(found)), wanted.astype(int)] >= found.max(axis=1) - _TIE)
        gap = "another label"
    else:
        different = ~agree(found, wanted)
        gaps = _gaps(found, wanted)
        gap = f"an answer up to {gaps.max():.2g} away"
    if different.any():
        raise _differs(source, f"for {different.sum()} of {len(found)} scans it gives {gap}")
    if source.classes:
        _prove_between_classes(model, spectra.values, source, before)
    agreement = (
        "the source's labels" if source.classes else f"within {gaps.max():.2g} of the source"
    )
    return f"{agreement} on all {len(found)} scans"


def _prove_between_classes(
    model: Model, scans: Floats, source: Imported, before: Sequence[Operator]
) -> None:
    """Training scans lie clear of a classifier's boundaries, so cannot show where those are."""
    mixtures = mixed(scans)
    found = model.pipeline.table(mixtures)[model.output_spans[0][1]].argmax(axis=0)
    if (share := np.mean(found != source.answers(run(before, mixtures)))) > _ON_AN_EDGE:
        raise _differs(source, f"for {share:.0%} of mixtures of the scans it gives another label")


def mixed(scans: Floats) -> Floats:
    random = np.random.default_rng(0)
    starts, ends = scans.reshape(len(scans), -1)[random.integers(len(scans), size=(2, _MIXTURES))]
    mixtures: Floats = starts + random.uniform(size=(_MIXTURES, 1)) * (ends - starts)
    return mixtures.reshape(-1, *scans.shape[1:])


def _differs(source: Imported, how: str) -> ModelError:
    return ModelError(
        f"The converted model does not give {source.name}'s answers: {how}. No file is written."
    )


def agree(found: Floats, wanted: Floats) -> NDArray[np.bool_]:
    """Whether each row is the same, but for rounding."""
    answered = np.ma.masked_invalid(wanted)
    allowed = _OF_SPREAD * answered.std(axis=0) + _OF_SIZE * abs(answered).max(axis=0)
    return np.asarray((_gaps(found, wanted) <= allowed.filled(0) + 1e-6).all(axis=1))


def _gaps(found: Floats, wanted: Floats) -> Floats:
    """Both are NaN for a scan outside the range of a graph that came quantized."""
    return np.where(np.isnan(found) & np.isnan(wanted), 0, np.abs(found - wanted))
