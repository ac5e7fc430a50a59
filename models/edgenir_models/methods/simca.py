"""The one-class screen, DD-SIMCA, as a method."""

import numpy as np

from edgenir.modelfile.manifest import Head
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.simca import fit_simca, usual_screen_steps
from edgenir_converters.preprocessing import Step
from edgenir_models.methods.base import FitResult, Settings


def fit(data: Dataset, settings: Settings) -> FitResult:
    """Fit a screen on the authentic rows, whose reference value is 1."""
    pure = data[np.flatnonzero(data.references[:, 0])]
    steps = steps_for(pure, settings)
    return FitResult([Head(fit_simca(pure.spectra, pure.groups, steps, settings.in_fold), (0, 1))])


def steps_for(data: Dataset, settings: Settings) -> list[Step]:
    return usual_screen_steps(len(data.spectra.axis)) if settings.steps is None else settings.steps
