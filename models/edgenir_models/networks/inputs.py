"""What a network is given: spectra or scalograms, centred and scaled in float."""

from typing import NamedTuple

import numpy as np

from edgenir.operators import Affine, Operator, Scalogram, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.folding import fold
from edgenir_converters.preprocessing import Step, fit_steps, parse_steps, usual_savgol
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.networks.teacher import Teacher, spread_rows

_FITTING_ROWS = 400  # enough for a mean and a spread, and few enough to hold as scalograms
_CHOOSING_ROWS = 600


class Inputs(NamedTuple):
    """`spectral` operators leave a spectrum. `imaging` ones, if any, make it a scalogram."""

    spectral: tuple[Operator, ...]
    imaging: tuple[Operator, ...]

    @property
    def chain(self) -> tuple[Operator, ...]:
        return (*self.spectral, *self.imaging)

    def prepare(self, scans: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return run(self.spectral, scans)

    def batch(self, prepared: Floats) -> Floats:
        return run(self.imaging, prepared)[..., None].astype(np.float32, copy=False)


def choose_steps(data: Dataset, wanted: Floats) -> list[Step]:
    """Return the usual preprocessing under which kernel ridge cross-validates best."""
    texts = ["snv", "raw"]
    if savgol := usual_savgol(len(data.spectra.axis)):
        texts += [f"snv,{savgol}:deriv=1", f"{savgol}:deriv=1", f"{savgol}:deriv=2,snv"]
    rows = spread_rows(len(data), _CHOOSING_ROWS)
    spectra = data.spectra[rows]

    def error(steps: list[Step]) -> float:
        with np.errstate(all="ignore"):
            prepared = run(fit_steps(steps, spectra), spectra.values)
        if not np.isfinite(prepared).all():
            return np.inf
        return Teacher(prepared - prepared.mean(axis=0), wanted[rows], data.groups[rows]).error

    return min(map(parse_steps, texts), key=error)


def complete_steps(steps: list[Step], method: str) -> list[Step]:
    """Adds centring, and the CWT for a 2D network. Centring is cheaper before the CWT."""
    names = [step.name for step in steps]
    if "cwt" not in names:
        return [*steps, *parse_steps("centre,cwt" if method.endswith("-2d") else "centre")]
    if not method.endswith("-2d"):
        raise InputError(
            f"{method} reads a spectrum, and the step cwt makes an image. "
            "Leave that step out, or choose a method whose name ends in -2d."
        )
    at = names.index("cwt")
    return [*steps[:at], *parse_steps("centre"), *steps[at:]]


def fit_inputs(steps: list[Step], spectra: Spectra) -> Inputs:
    """Every scale gets the same spread, so that neither training nor int8 loses the fine ones."""
    spectra = spectra[spread_rows(len(spectra), _FITTING_ROWS)]
    chain = fit_steps(steps, spectra)
    values = run(chain, spectra.values)
    spread = np.sqrt(np.mean(values**2, axis=(0, -1), dtype=np.float64))[..., None]
    gain = Affine(1 / np.where(spread > 0, spread, 1), np.zeros(1))
    chain = fold([*chain, gain], spectra.values[:1])
    split = next((at for at, each in enumerate(chain) if isinstance(each, Scalogram)), len(chain))
    return Inputs(chain[:split], chain[split:])
