"""The one way that every network is trained and quantized."""

from edgenir.modelfile.facts import Provenance
from edgenir_converters.building.assembly import run_heads
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.intervals import CONFORMAL_SAMPLES
from edgenir_converters.building.samples import Indices, group_kfold
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.preprocessing import describe_steps
from edgenir_devices.errors import InputError
from edgenir_models.evaluation.splits import network_hold_out
from edgenir_models.methods.base import FitResult, Settings, takes
from edgenir_models.networks import keras_file
from edgenir_models.networks.augmentation import MIX, parse_augmentation
from edgenir_models.networks.fitting import Recipe, Training
from edgenir_models.networks.inputs import choose_steps, complete_steps
from edgenir_models.networks.outputs import Outputs
from edgenir_models.networks.quantize import quantize
from edgenir_models.networks.teacher import MAX_ROWS


@takes("epochs", "augment", "trials", "storage", "precision")
def fit(data: Dataset, settings: Settings) -> FitResult:
    """Train the architecture that `settings.method` names, and test it on held-out samples."""
    if settings.storage and not settings.trials:
        raise InputError("--storage keeps a search's trials. Say how many with --trials.")
    across_batches = network_hold_out(data)
    protocol = data.batch_protocol if across_batches else "samples held out from training"
    fit_rows, held_rows = across_batches or hold_out(data, settings.seed)
    data, held = data[fit_rows], data[held_rows]
    outputs = Outputs(data)
    recipe = _recipe(settings.method, data, outputs, settings)
    notes: Provenance = {
        "steps": describe_steps(recipe.steps),
        "augmentation": ",".join(recipe.augmentation) or "none",
    }
    if settings.trials:
        from edgenir_models.networks.search import search

        choices, trials = search(data, outputs, recipe, settings)
        recipe, settings = recipe._replace(choices=choices), settings._replace(budget=None)
        notes |= {"trials": trials, "chosen": choices}
    training = Training(data, outputs, recipe, settings)

    settings.progress("Quantizing", 0, None)
    before, shipped = quantize(training, data, held, settings.precision)
    heads = outputs.heads((*before, shipped.network))
    saved = keras_file.to_bytes(training.network)
    notes |= {
        "epochs": training.epochs,
        "most_epochs": training.max_epochs,
        "keras_checksum": keras_file.checksum(saved),
        "precisions": shipped.table,
    }
    answers = run_heads(heads, held.X)
    held_out = HeldOut(held, answers, protocol)
    return FitResult(heads, held_out, notes, {keras_file.SUFFIX: saved})


def hold_out(data: Dataset, seed: int) -> tuple[Indices, Indices]:
    """A fifth of the samples, or up to a third if that reaches a conformal interval."""
    folds = data.samples // CONFORMAL_SAMPLES
    folds = min(folds, 5) if folds >= 3 else 4
    return group_kfold(data.groups, folds, seed, order_by=data.references[:, 0])[0]


def _recipe(name: str, data: Dataset, outputs: Outputs, settings: Settings) -> Recipe:
    usual = MIX if len(data) <= MAX_ROWS else "none"  # past that, the teacher sees only a part
    augmentation = parse_augmentation(usual if settings.augment is None else settings.augment)
    steps = settings.steps
    if steps is None:
        steps = choose_steps(data, outputs.wanted(data.references))
    return Recipe(name, complete_steps(steps, name), augmentation)
