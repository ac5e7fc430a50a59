"""What adjustment and transfer share: a changed model needs a new probe and a record of why."""

from collections.abc import Iterable

from edgenir.inference.pipeline import Pipeline
from edgenir.model import Model
from edgenir.modelfile.manifest import Manifest
from edgenir_converters.assembly import make_probe
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra


def revised(manifest: Manifest, change: str) -> Model:
    pipeline = Pipeline(manifest.front, manifest.checks, manifest.heads)
    probe = make_probe(pipeline, manifest.heads, manifest.targets, manifest.probe.inputs)
    adjustment = "; then ".join(filter(None, [manifest.adjustment, change]))
    return Model.of(manifest._replace(probe=probe, adjustment=adjustment))


def instruments_of(spectra: Spectra) -> tuple[str, ...]:
    names: Iterable[str] = spectra.instruments or ()
    return tuple(sorted({name.strip() for name in names} - {""}))


def require_numbers(model: Model, action: str) -> None:
    if others := [target.name for target in model.targets if target.width > 1]:
        raise InputError(
            f"Only numbers can be {action}, and {others[0]} is a class or a screen. "
            "Train the model again, with scans from this instrument."
        )
