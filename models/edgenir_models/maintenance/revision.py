"""What adjustment and transfer share: a changed model needs a new probe and a record of why."""

from collections.abc import Sequence

from edgenir.inference.pipeline import Pipeline
from edgenir.model import Model
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import History, Manifest, Target
from edgenir_converters.building.assembly import instruments_of, make_probe
from edgenir_converters.building.metrics import is_useless
from edgenir_converters.building.provenance import stamped
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.screening import with_renewed_limit

UNNAMED = "an unnamed instrument"

MIN_SPREAD = 0.6  # of the calibration's SD, for a slope; 20 samples like it seldom have less


def revised(
    manifest: Manifest,
    change: str,
    parent: Model | None = None,
    *data: Floats,
    history: History | None = None,
) -> Model:
    """Return the changed model. `data` are the numbers that went in, for its card.

    An earlier update's history no longer describes it, and is dropped unless one is given.
    """
    if manifest.variants and not history:
        raise InputError(
            "This model has corrections for particular instruments. Start from the model that it "
            "was updated from, or give `edgenir update` laboratory values for the new instrument."
        )
    manifest = manifest._replace(targets=tuple(map(with_renewed_limit, manifest.targets)))
    pipeline = Pipeline(manifest.front, manifest.checks, manifest.heads)
    probe = make_probe(pipeline, manifest.heads, manifest.targets, manifest.probe.inputs)
    adjustment = "; then ".join(filter(None, [manifest.adjustment, change]))
    origin = stamped(manifest.origin, *data, parent=parent)
    origin.pop("validated_on", None)  # it was true of the model before the change
    return Model.of(
        manifest._replace(probe=probe, adjustment=adjustment, origin=origin, history=history)
    )


def corrected_for(spectra: Spectra, others: Sequence[str]) -> tuple[str, ...]:
    """What the new model lists: the scans' instrument, since the correction would bias `others`."""
    names = instruments_of(spectra)
    if len(names) > 1:
        raise InputError(
            f"A correction suits one instrument, and the scans name {len(names)}: "
            f"{', '.join(names[:8])}. Make a model for each, from its own scans. "
            "`edgenir update` serves several in one file."
        )
    if names or not others:
        return names
    log.warning(
        f"The scans name no instrument, so the new model gives no verdict on {', '.join(others)}, "
        "or on any other that names itself. To list one, add an `instrument` column to the scans."
    )
    return (UNNAMED,)


def reference_variance(target: Target) -> float:
    """Return the variance behind the target's R², or else a guess from its range."""
    rmse, r2 = target.metrics.get("rmse"), target.metrics.get("r2")
    if rmse and r2 is not None and r2 < 1:
        return float(rmse**2 / (1 - r2))
    low, high = target.calibrated or (0, 1)
    return ((high - low) / 4) ** 2


def with_error(target: Target, rmse: float, sep: float, facts: Metrics) -> Target:
    """Return the target with this RMSE and SEP as its metrics.

    For an error that was not measured over the model's range: R² keeps its old variance.
    """
    found: Metrics = {
        "rmse": rmse,
        "sep": sep,
        "r2": 1 - rmse**2 / reference_variance(target),
        **facts,
    }
    return target._replace(metrics=found, useless=target.useless or is_useless(found))


def require_numbers(model: Model, action: str) -> None:
    if others := [target.name for target in model.targets if target.width > 1]:
        raise InputError(
            f"Only numbers can be {action}, and {others[0]} is a class or a screen. "
            "Train the model again, with scans from this instrument."
        )
