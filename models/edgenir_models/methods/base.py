"""What every training method is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import NamedTuple, TypeAlias

from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Head
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.preprocessing import Step
from edgenir_converters.quantization import PRECISIONS
from edgenir_devices.errors import InputError

# Called with what is being done, how much of it is done, and the total.
Progress: TypeAlias = Callable[[str, float, float | None], None]


def no_progress(task: str, done: float, total: float | None) -> None:
    """Report progress to nobody."""


class Settings(NamedTuple):
    """The user's choices for a fit. None leaves a choice to the method."""

    method: str = ""
    steps: list[Step] | None = None
    seed: int = 0
    budget: float | None = None  # in seconds
    # A method gets these only if it declares them with `takes`.
    n_components: int | None = None
    candidates: int | None = None
    epochs: int | None = None
    augment: str | None = None
    trials: int = 0
    storage: str | None = None
    precision: str | None = None
    # Set by the caller.
    progress: Progress = no_progress
    started: float | None = None  # when the budget began, by time.monotonic
    in_fold: bool = False  # the fit is one fold of a cross-validation, and will not be deployed
    tested_outside: bool = False  # so `held_out` will not be read, and need cost no time


# Those options, with the methods that they are for.
OPTIONS = {
    "n_components": "the methods pls, pls-da and pls-2d",
    "candidates": "the methods auto and ann",
    **dict.fromkeys(("epochs", "augment", "trials", "storage", "precision"), "networks"),
}
_COUNTS = ("n_components", "candidates", "epochs", "trials")


class FitResult(NamedTuple):
    """A fitted method.

    Attributes
    ----------
    heads
        Chains of the device's operators, from the data's inputs to the model's outputs.
    held_out
        Outputs for samples that were not used to fit or choose anything. A method that refits
        quickly leaves it None, and is cross-validated as a whole. `folds` are rows of it.
    notes
        What goes on the model card.
    attachments
        Files to keep beside the model, by the suffix that replaces `.enir`.
    """

    heads: list[Head]
    held_out: HeldOut | None = None
    notes: Provenance = {}
    attachments: Mapping[str, bytes] = {}
    folds: Sequence[Indices] = ()


Method: TypeAlias = Callable[[Dataset, Settings], FitResult]


def takes(*options: str) -> Callable[[Method], Method]:
    """Declare which of `OPTIONS` a method reads. The others are refused if they are given."""

    def declare(method: Method) -> Method:
        vars(method)["options"] = options
        return method

    return declare


def options_of(method: Method) -> tuple[str, ...]:
    return getattr(method, "options", ())


def check_options(settings: Settings, methods: Iterable[Method]) -> None:
    """Refuse an option that none of the methods reads, or that has no meaning."""
    taken = {option for method in methods for option in options_of(method)}
    for option in OPTIONS:
        if (value := getattr(settings, option)) == Settings._field_defaults[option]:
            continue
        if option not in taken:
            raise InputError(f"{option} is for {OPTIONS[option]}, not for {settings.method}.")
        if option in _COUNTS and not (isinstance(value, Integral) and int(value) > 0):
            raise InputError(f"{option} is a whole number from 1, not {value!r}.")
    if settings.precision not in (None, *PRECISIONS):
        known = ", ".join(PRECISIONS)
        raise InputError(f"There is no precision {settings.precision!r}. They are: {known}.")
    if settings.budget is not None and not settings.budget > 0:
        raise InputError(f"budget is a number of seconds above 0, not {settings.budget!r}.")
