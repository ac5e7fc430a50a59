"""Keeps validation honest: only samples that the model never saw may stay in it."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin_min

from edgenir.inference.alignment import SpectrumAligner
from edgenir.model import Model
from edgenir.modelfile.manifest import Manifest, SpectrumInput
from edgenir.operators import run
from edgenir_converters.building.columns import sample_names
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.fingerprints import last_digit, recognised
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra

_SAME_SPECTRUM = 1e-3  # of the data's spread, so that a copy saved with fewer digits is found


def on_grid_of(spectra: Spectra, validation: Spectra) -> Spectra:
    """Bring `validation` to the axis and signal of `spectra`, as the device would."""
    aligner = SpectrumAligner(
        SpectrumInput(spectra.axis, spectra.axis_unit, spectra.signal), validation
    )
    if aligner.refusal:
        raise InputError(f"The validation spectra do not suit the data. {aligner.refusal.text}")
    values = aligner(validation.values)
    return validation.replace(
        axis=spectra.axis, axis_unit=spectra.axis_unit, signal=spectra.signal, values=values
    )


def drop_training_samples(validation: Dataset, data: Dataset, group: str | None) -> Dataset:
    """Leave out samples of which `data` holds a spectrum, or the name and reference values."""
    centre = data.X.mean(axis=0)
    known, new = data.X - centre, validation.X - centre
    _, distances = pairwise_distances_argmin_min(new, known)
    copies = distances <= _SAME_SPECTRUM * np.median(np.linalg.norm(known, axis=1))
    named = set(_identities(data, group)) - {None}
    namesakes = np.array([identity in named for identity in _identities(validation, group)])
    return _without(validation, copies | namesakes, "the data")


def drop_known_scans(data: Dataset, model: Model) -> Dataset:
    """Leave out each sample that has a scan which the model was trained or corrected on."""
    if isinstance(data.table, Spectra):
        copies = known_scans(model, data.table, corrections=True)
    elif known := model.manifest.fingerprints:
        copies = recognised(known, data.X, 0.0)
    else:
        return data
    source = "the data that the model was trained or corrected on"
    return _without(data, copies, source if model.adjustment else "the training data")


def known_scans(model: Model, spectra: Spectra, corrections: bool = False) -> NDArray[np.bool_]:
    """Return which scans the model was trained on or, with `corrections`, also corrected on."""
    aligner, X = model.aligner_for(spectra), spectra.values
    with np.errstate(all="ignore"):
        rows = np.array(aligner(X))
        # A change of signal changes what the last digit is worth.
        moved = aligner(X + last_digit(X)[:, None]) - rows
        digit = np.nan_to_num(np.sqrt(np.mean(moved**2, axis=1)))
    copies = np.zeros(len(X), bool)
    parts = [(part.selection, part.fingerprints) for part in model.checks.parts]
    for selection, known in [((), model.manifest.fingerprints), *parts]:
        if known:
            copies |= recognised(known, run(selection, rows), digit, corrections)
    return copies


def knows_training_scans(manifest: Manifest) -> bool:
    """Return whether a model can tell its training scans from new ones. Format 1 cannot."""
    own = [manifest.fingerprints, *(part.fingerprints for part in manifest.checks.parts)]
    return any(known and len(known.remainders) for known in own)


def _without(validation: Dataset, known: NDArray[np.bool_], source: str) -> Dataset:
    seen = np.isin(validation.groups, validation.groups[known])
    if seen.all():
        raise InputError(
            f"All {len(seen)} validation scans are of samples that are also in {source}. "
            "Validation takes samples that the model never saw."
        )
    if seen.any():
        log.warning(
            f"Left {seen.sum()} of {len(seen)} scans out of the validation, as their samples are "
            f"also in {source}."
        )
    return validation[np.flatnonzero(~seen)]


def _identities(data: Dataset, group: str | None) -> list[tuple[object, ...] | None]:
    """The references count too, as two files may each number their samples from 1."""
    names = [str(name).strip().casefold() for name in sample_names(data.table, group)]
    pairs = zip(names or [""] * len(data), data.references.tolist(), strict=True)
    return [(name, *references) if name else None for name, references in pairs]
