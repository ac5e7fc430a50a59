"""From labelled spectra to a model that is ready for the device."""

from collections.abc import Mapping, Sequence

from edgenir.model import Model
from edgenir_converters.assembly import assemble
from edgenir_converters.calibration.limits import parse_limits
from edgenir_converters.calibration.targets import calibrate_targets
from edgenir_converters.labelled import Labelled, Notify, label, rising_wavelengths
from edgenir_converters.steps import parse_steps, take_leading_crops
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra
from edgenir_models.methods import find_method
from edgenir_models.methods.base import Progress, Settings

FEWEST_SAMPLES = 6


def train(
    spectra: Spectra,
    targets: str | Sequence[str],
    *,
    method: str = "pls",
    steps: str | None = None,
    limits: Sequence[str] = (),
    units: Mapping[str, str] = {},
    group: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    name: str = "model",
    notify: Notify = lambda _: None,
    progress: Progress = lambda task, done, total: None,
) -> Model:
    """`targets` and `group` name columns of `spectra`. `notify` hears of rows left out."""
    fit = find_method(method)
    parsed, spectra = take_leading_crops(parse_steps(steps or ""), spectra)
    targets = [targets] if isinstance(targets, str) else targets
    data = rising_wavelengths(label(spectra, targets, group=group, units=units, notify=notify))
    parsed_limits = parse_limits(limits, {target.name: target.classes for target in data.targets})
    _require_enough(data)
    fitted = fit(data, Settings(None if steps is None else parsed, epochs, seed, progress))
    origin = {"method": method, "seed": seed, "samples": data.samples, "scans": len(data)}
    calibrated = calibrate_targets(data, fitted.held_out, parsed_limits)
    return assemble(name, data, fitted.heads, calibrated, {**origin, **fitted.notes})


def _require_enough(data: Labelled) -> None:
    if data.samples < FEWEST_SAMPLES:
        raise InputError(
            f"The data hold {data.samples} physical samples, and validating a model takes at "
            f"least {FEWEST_SAMPLES}. Scans with one name or the same spectrum count as one."
        )
    for target, values in zip(data.targets, data.references.T, strict=True):
        if values.min() == values.max():
            raise InputError(f"Every sample has the same {target.name}: there is nothing to learn.")
