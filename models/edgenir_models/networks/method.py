"""The CWT ResNet: trained in float, quantized through the gate, then tested on held-out samples."""

import numpy as np

from edgenir.modelfile.manifest import Head
from edgenir.operators import Affine, Operator, run
from edgenir_converters.calibration.intervals import CONFORMAL_SAMPLES
from edgenir_converters.calibration.samples import Indices, sample_folds
from edgenir_converters.calibration.targets import HeldOut
from edgenir_converters.deep import keras
from edgenir_converters.folding import fold
from edgenir_converters.labelled import Labelled
from edgenir_converters.quantisation.ladder import quantize
from edgenir_converters.steps import Step, describe_steps, fit_steps, parse_steps
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra
from edgenir_models.methods.base import Fitted, Method, Settings
from edgenir_models.networks.fitting import fit_weights
from edgenir_models.networks.resnet import resnet_2d

_GATE_ROWS = 300


def method_for(name: str) -> Method:
    if name != "resnet-2d":
        raise InputError(f"{name} cannot be trained yet.")
    return fit


def fit(data: Labelled, settings: Settings) -> Fitted:
    if any(target.classes for target in data.targets):
        raise InputError("resnet-2d predicts numbers, and this target holds class labels.")
    fit_rows, held_rows = hold_out(data, settings.seed)
    training, held = data[fit_rows], data[held_rows]
    steps = _with_cwt(parse_steps("snv") if settings.steps is None else settings.steps)
    before = scalogram_chain(steps, training.spectra)
    inputs = run(before, training.spectra.values)
    mean, spread = training.references.mean(axis=0), training.references.std(axis=0)
    spread[spread == 0] = 1
    after = Affine(spread, mean)

    keras.utils.set_random_seed(settings.seed)
    network = resnet_2d(inputs.shape[1:], len(data.targets))
    epochs = fit_weights(network, inputs, (training.references - mean) / spread, settings)

    settings.progress("Quantizing", 0, None)
    chosen = quantize(network, before, [after], training.spectra.values, held)
    chain = (*before, chosen.network, after)
    return Fitted(
        [Head(chain, tuple(range(len(data.targets))))],
        HeldOut(held, run(chain, held.spectra.values), "samples held out from training"),
        {
            "steps": describe_steps(steps),
            "epochs": epochs,
            "precisions": chosen.table,
        },
    )


def hold_out(data: Labelled, seed: int) -> tuple[Indices, Indices]:
    """A fifth of the samples, or up to a third if that reaches a conformal interval."""
    folds = data.samples // CONFORMAL_SAMPLES
    folds = min(folds, 5) if folds >= 3 else 4
    return sample_folds(data.groups, folds, seed, order_by=data.references[:, 0])[0]


def _with_cwt(steps: list[Step]) -> list[Step]:
    """Centring goes before the CWT: the same result, for a vector instead of an image."""
    names = [step.name for step in steps]
    if "cwt" not in names:
        return [*steps, *parse_steps("centre,cwt")]
    at = names.index("cwt")
    return [*steps[:at], *parse_steps("centre"), *steps[at:]]


def scalogram_chain(steps: list[Step], spectra: Spectra) -> tuple[Operator, ...]:
    """Gives every scale the same spread, in float, so that int8 does not lose the fine ones."""
    chain = fit_steps(steps, spectra)
    images = run(chain, spectra.values[:: -(-len(spectra) // _GATE_ROWS)])
    spread = np.sqrt(np.mean(images**2, axis=(0, 2), dtype=np.float64))[:, None]
    gain = Affine(1 / np.where(spread > 0, spread, 1), np.zeros(1))
    return fold([*chain, gain], spectra.values[:1])
