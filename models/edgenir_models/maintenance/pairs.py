"""Pairs two instruments' scans of the same samples, for a transfer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir.inference.pipeline import Q
from edgenir.model import Model
from edgenir.operators import Snv
from edgenir_converters.building.assembly import (
    instruments_of,
)
from edgenir_converters.building.batches import marks_batches
from edgenir_converters.building.columns import cells_of, sample_names
from edgenir_converters.building.grouping import joined
from edgenir_converters.building.repeats import find_repeats
from edgenir_converters.building.samples import Indices, count_samples, sample_means
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.disagreement import root_mean_square
from edgenir_models.maintenance.selection import isolated_scans, sound_rows

MIN_PAIRS = 6
_CLEARLY_NEARER = 4  # times less Q
_MAX_LEFT_BY_REPEATS = 0.8  # of the pairs: chance joins a few
_STRAY = 5  # times the median Q


class Pairs(NamedTuple):
    """Each new scan, with the mean of its sample's old scans and of the old model's answers."""

    new: Spectra
    old: Floats
    answers: Floats
    groups: Indices
    names: list[str]
    widening: float  # of the old model's intervals on these samples, as a root mean square

    def only(self, kept: NDArray[np.bool_]) -> "Pairs":
        groups = np.unique(self.groups[kept], return_inverse=True)[1]
        names = np.array(self.names)[kept].tolist()
        return Pairs(
            self.new[kept], self.old[kept], self.answers[kept], groups, names, self.widening
        )


def require_right_order(model: Model, old: Spectra, new: Spectra) -> None:
    """Refuse old and new scans that seem to be swapped.

    The model's answers on the old scans stand in for the laboratory's, so they must be right.
    """
    if foreign := [name for name in instruments_of(old) if not model.suits(name)]:
        raise InputError(
            f"The old scans come from {foreign[0]}, and the model is for "
            f"{', '.join(model.manifest.instruments)}. Give that instrument's scans first, and "
            "the new one's second."
        )
    # A name settles it. A corrected model may well be for scans unlike its calibration's.
    if (instruments_of(old) and model.manifest.instruments) or model.adjustment:
        return
    (ours, scatter), (theirs, _) = _residuals(model, old), _residuals(model, new)
    if ours > _CLEARLY_NEARER * theirs and ours > scatter / 2:
        raise InputError(
            "The files seem to be swapped: the second one's scans are like the model's "
            "calibration, and the first one's much less so. Give the scans from the model's own "
            "instrument first, and the new one's second."
        )


def _residuals(model: Model, spectra: Spectra) -> tuple[float, float]:
    """Return Q of the mean scan, which shows the instrument and not its noise, and the median Q.

    Both are NaN if the model cannot read the scans.
    """
    aligner, sound = model.aligner_for(spectra), sound_rows(spectra)
    if aligner.refusal or not sound.any():
        return np.nan, np.nan
    scans = aligner(spectra.values[sound])
    residuals = model.pipeline.table(scans)[Q]
    usual = scans[~(residuals > _STRAY * np.median(residuals))]
    return model.pipeline.table(usual.mean(axis=0)[None])[Q, 0], float(np.median(residuals))


def pair_scans(model: Model, old: Spectra, new: Spectra, group: str | None) -> tuple[Pairs, bool]:
    """Return the pairs, and whether the new scans could be put on the model's grid and signal."""
    results, old_keys, new_keys = model.predict(old), _keys(old, group), _keys(new, group)
    trusted = (results.statuses == "ok") & (old_keys != "")
    aligner = model.aligner_for(new)
    if not aligner.refusal:
        axis, axis_unit, signal = model.manifest.spectrum
        signal = new.signal if signal == UNKNOWN else signal
        new = new.replace(axis=axis, axis_unit=axis_unit, signal=signal, values=aligner(new.values))
    paired = sound_rows(new) & np.isin(new_keys, old_keys[trusted])
    if paired.any():
        samples = np.unique(new_keys[paired], return_inverse=True)[1]
        paired[paired] = ~isolated_scans(Snv()(new.values[paired]), samples)
    keys, groups = np.unique(new_keys[paired], return_inverse=True)
    if len(keys) < MIN_PAIRS:
        named = np.isin(old_keys, new_keys) & (old_keys != "")
        refused, shared = np.flatnonzero(named & ~trusted), len(set(old_keys[named]))
        cause = f" The files share {shared} names. --group pairs by another column."
        if shared >= MIN_PAIRS and len(set(old_keys[named & trusted])) >= MIN_PAIRS:
            cause = " The new scans are faulty, or unlike each other."
        elif shared >= MIN_PAIRS:
            first = results[int(refused[0])]
            cause = f" {first.sample}: {first.reasons[0].text}"
        raise InputError(
            f"A transfer needs {MIN_PAIRS} samples with the same name in both files, ok on the "
            f"old instrument and sound on the new one. There are {len(keys)}.{cause}"
        )
    if not paired.all():
        log.warning(
            f"Left out {np.sum(~paired)} of {len(new)} new scans that are bad, or have no pair "
            "that the model accepts."
        )
    used = trusted & np.isin(old_keys, keys)
    old_groups = np.searchsorted(keys, old_keys[used])
    rows = sample_means(model.aligner_for(old)(old.values[used]), old_groups)[groups]
    answers = sample_means(results.raw[used], old_groups)[groups]
    names = list(sample_names(new[paired], group))
    widening = root_mean_square(results.widening[used], old_groups)
    if not group:
        groups = _with_unnamed_repeats(new[paired], groups)
    return Pairs(new[paired], rows, answers, groups, names, widening), not aligner.refusal


def _with_unnamed_repeats(new: Spectra, groups: Indices) -> Indices:
    """Join pairs such as `A_1` and `A_2`. Left out apart, each would answer the other."""
    labels = {header: cells_of(new, header) for header in new.columns if not marks_batches(header)}
    labels["the name"] = list(sample_names(new))
    # With no reference values, the scans are all of one class, as a screen's are.
    repeats = find_repeats(np.ones((len(new), 1)), labels, new.values, numeric=False)
    found = np.unique(joined(repeats.groups, groups) if repeats else groups, return_inverse=True)[1]
    samples, named = count_samples(found), count_samples(groups)
    if samples > _MAX_LEFT_BY_REPEATS * named:
        return groups
    text = (
        f"The {named} pairs seem to be repeats of {samples} samples. If that is wrong, give "
        "--group a column that names the samples."
    )
    if samples < MIN_PAIRS:
        raise InputError(f"A transfer needs {MIN_PAIRS} samples. {text}")
    log.warning(text)
    return found


def _keys(spectra: Spectra, group: str | None) -> np.ndarray:
    if not (names := sample_names(spectra, group)):
        raise InputError("The scans have no sample names to pair them by.")
    return np.array([name.strip().casefold() for name in names])
