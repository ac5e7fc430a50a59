"""What every training method is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from edgenir.modelfile.manifest import Head
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.preprocessing import Step

# Called with what is being done, how much of it is done, and the total.
Progress: TypeAlias = Callable[[str, float, float | None], None]


class Settings(NamedTuple):
    """None leaves the choice to the method. `budget` is in seconds."""

    steps: list[Step] | None = None
    epochs: int | None = None
    seed: int = 0
    progress: Progress = lambda task, done, total: None
    budget: float | None = None
    augment: str | None = None
    trials: int = 0
    storage: str | None = None
    precision: str | None = None
    candidates: int | None = None
    started: float | None = None  # when the budget began, by time.monotonic
    tested_outside: bool = False  # so `held_out` will not be read, and need cost no time


class FitResult(NamedTuple):
    """`held_out` was not used to fit or choose anything. `notes` go on the model card.

    A method that refits quickly leaves `held_out` None, and is cross-validated as a whole.
    `attachments` are files to keep beside the model, by the suffix that replaces `.enir`.
    """

    heads: list[Head]
    held_out: HeldOut | None
    notes: Mapping[str, Any]
    attachments: Mapping[str, bytes] = {}
    folds: Sequence[Indices] = ()  # rows of `held_out`


Method: TypeAlias = Callable[[Dataset, Settings], FitResult]
