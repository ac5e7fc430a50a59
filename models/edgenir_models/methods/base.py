"""What every training method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from edgenir.modelfile.manifest import Head
from edgenir_converters.calibration.targets import HeldOut
from edgenir_converters.labelled import Labelled
from edgenir_converters.steps import Step

# Called with what is being done, how much of it is done, and the total.
Progress: TypeAlias = Callable[[str, float, float | None], None]


class Settings(NamedTuple):
    """`steps` and `epochs` are None where the method is to choose."""

    steps: list[Step] | None = None
    epochs: int | None = None
    seed: int = 0
    progress: Progress = lambda task, done, total: None


class Fitted(NamedTuple):
    """`held_out` was not used to fit or choose anything. `notes` go on the model card."""

    heads: list[Head]
    held_out: HeldOut
    notes: Mapping[str, Any]


Method: TypeAlias = Callable[[Labelled, Settings], Fitted]
