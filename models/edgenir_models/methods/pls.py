"""Partial least squares, with preprocessing and components chosen by cross-validation."""

import warnings
from typing import NamedTuple

import numpy as np
from ikpls.numpy import PLS

from edgenir.modelfile.manifest import Head
from edgenir.operators import Dense, Operator, run
from edgenir_converters.calibration.samples import Indices, sample_folds
from edgenir_converters.calibration.targets import HeldOut
from edgenir_converters.labelled import Labelled
from edgenir_converters.steps import Step, describe_steps, fit_steps, learns_from_data, parse_steps
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import Fitted, Settings

MOST_COMPONENTS = 25
_INNER_FOLDS = 5
_OUTER_FOLDS = 10


class _Preprocessing:
    """Steps that learn nothing from the data are applied once, and not for every fold."""

    def __init__(self, steps: list[Step], data: Labelled) -> None:
        self.steps, self._spectra = steps, data.spectra
        self.chain = fit_steps(steps, data.spectra)
        self._rows = self._apply(self.chain)

    def fitted_on(self, rows: Indices) -> Floats:
        if learns_from_data(self.steps) and len(rows) < len(self._rows):
            return self._apply(fit_steps(self.steps, self._spectra[rows]))
        return self._rows

    def _apply(self, chain: tuple[Operator, ...]) -> Floats:
        return run(chain, self._spectra.values).reshape(len(self._spectra), -1)


class _Choice(NamedTuple):
    preprocessing: _Preprocessing
    components: int
    dense: Dense


def fit(data: Labelled, settings: Settings) -> Fitted:
    """Errors come from an outer loop around the whole search, so the choice cannot flatter them."""
    if any(target.classes for target in data.targets):
        raise InputError("pls predicts numbers, and this target holds class labels.")
    candidates = [settings.steps] if settings.steps is not None else _usual_steps(data)
    options = [_Preprocessing(steps, data) for steps in candidates]
    folds = sample_folds(data.groups, _OUTER_FOLDS, settings.seed)
    outputs = np.empty(data.references.shape)
    heads, notes = [], {}
    for column, target in enumerate(data.targets):
        reference = data.references[:, column]
        for done, (fit_rows, held_out) in enumerate(folds):
            settings.progress(f"Cross-validating {target.name}", done, len(folds))
            choice = _search(options, reference, data.groups, fit_rows, settings.seed)
            features = choice.preprocessing.fitted_on(fit_rows)[held_out]
            outputs[held_out, column] = choice.dense(features)[:, 0]
        choice = _search(options, reference, data.groups, np.arange(len(data)), settings.seed)
        heads.append(Head((*choice.preprocessing.chain, choice.dense), (column,)))
        steps = describe_steps(choice.preprocessing.steps)
        notes[target.name] = f"{steps} with {choice.components} components"
    protocol = f"nested {len(folds)}-fold cross-validation by sample"
    return Fitted(heads, HeldOut(data, outputs, protocol), {"chosen": notes})


def _usual_steps(data: Labelled) -> list[list[Step]]:
    points = len(data.spectra.axis)
    window = max(11, points // 50 | 1)
    texts = ["raw", "snv"]
    if points >= 2 * window:
        savgol = f"savgol:window={window}:order=2"
        texts += [f"{savgol}:deriv=1", f"snv,{savgol}:deriv=1", f"{savgol}:deriv=2"]
    return [parse_steps(text) for text in texts]


def _search(
    options: list[_Preprocessing], reference: Floats, groups: Indices, rows: Indices, seed: int
) -> _Choice:
    folds = [(rows[a], rows[b]) for a, b in sample_folds(groups[rows], _INNER_FOLDS, seed)]
    most = max(1, min(MOST_COMPONENTS, min(len(fit_rows) for fit_rows, _ in folds) - 1))
    losses = np.zeros((len(options), most))
    for loss, option in zip(losses, options, strict=True):
        for fit_rows, held_out in folds:
            features = option.fitted_on(fit_rows)
            path = component_path(features[fit_rows], reference[fit_rows], most)
            loss += np.sum((path(features[held_out]) - reference[held_out, None]) ** 2, axis=0)
    best, last = divmod(int(losses.argmin()), most)
    path = component_path(options[best].fitted_on(rows)[rows], reference[rows], last + 1)
    return _Choice(options[best], last + 1, Dense(path.matrix[:, -1:], path.offset[-1:]))


def component_path(features: Floats, reference: Floats, most: int) -> Dense:
    """From one fit, the models with 1 to `most` components, as a column each."""
    centre = features.mean(axis=0, dtype=np.float64)
    centred = features - centre
    # ikpls stops at an absolute tolerance, which small derivatives would fall under.
    size, spread = np.abs(centred).max() or 1, reference.std() or 1
    pls = PLS(center_X=False, center_Y=False, scale_X=False, scale_Y=False, copy=False)
    components = min(most, features.shape[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # past the data's rank it repeats the last model
        pls.fit(centred / size, (reference - reference.mean()) / spread, components)
    matrix = pls.B[np.minimum(np.arange(most), components - 1), :, 0].T * (spread / size)
    return Dense(matrix, reference.mean() - centre @ matrix)
