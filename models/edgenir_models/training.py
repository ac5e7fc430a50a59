"""Training in one call."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgenir.model import Model
from edgenir_models.calibrator import Calibrator
from edgenir_models.methods.base import Progress, no_progress


def train(
    spectra: Any,
    targets: Any,
    *,
    method: Any = "auto",
    steps: str | Sequence[str] | None = None,
    n_components: int | None = None,
    limits: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    calculate: Sequence[str] = (),
    exclude: Sequence[str] = (),
    interference: Any = None,
    group: Any = None,
    split: Any = None,
    classes: bool = False,
    authentic: str | None = None,
    adulterants: Sequence[str] = (),
    features: Sequence[str] = (),
    budget: float | None = None,
    candidates: int | None = None,
    epochs: int | None = None,
    augment: str | None = None,
    trials: int = 0,
    storage: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    name: str = "model",
    progress: Progress = no_progress,
) -> Model:
    """Fit and cross-validate a calibration, and return a model that is ready for the device.

    Parameters
    ----------
    spectra, targets, group, progress
        The X, y, groups and progress of `Calibrator.fit`. `targets` and `group` may name columns.
    split, seed
        `Calibrator`'s `cv` and `random_state`. The other parameters are its own.

    Examples
    --------
    >>> import edgenir
    >>> train(edgenir.load_tecator("train"), "fat", method="pls", name="mince")
    <Model mince: fat>
    """
    options = locals().copy()
    X, y, groups, cv, seed = map(options.pop, ("spectra", "targets", "group", "split", "seed"))
    del options["progress"]
    calibrator = Calibrator(cv=cv, random_state=seed, **options)
    model: Model = calibrator.fit(X, y, groups, progress=progress).model_
    return model
