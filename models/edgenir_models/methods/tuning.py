"""The search of the quick methods: each preprocessing in turn, and the best for each target."""

from collections.abc import Callable
from typing import NamedTuple

from edgenir.modelfile.manifest import Head
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.preprocessing import Step, describe_steps, fit_steps, parse_steps
from edgenir_models.methods.base import FitResult, Settings
from edgenir_models.methods.examples import (
    Chain,
    Examples,
    examples_of,
    features_of,
    output_columns,
    with_cwt,
)


class Tuned(NamedTuple):
    """A learner's best setting: its cross-validated squared error, and how to fit it."""

    loss: float
    setting: str
    fit: Callable[[], Chain]


def tune(
    data: Dataset, settings: Settings, tuner: Callable[[Examples], Tuned], cwt: bool
) -> FitResult:
    """Holds nothing out: the caller cross-validates the whole search."""
    if cwt:
        options = [with_cwt(parse_steps("snv") if settings.steps is None else settings.steps)]
    else:
        options = usual_steps(data) if settings.steps is None else [settings.steps]
    best: dict[int, tuple[Tuned, list[Step], Chain]] = {}
    for steps in options:
        chain = fit_steps(steps, data.spectra)
        features = features_of(chain, data.spectra.values)
        for position in range(len(data.targets)):
            tuned = tuner(examples_of(data, position, features, settings.seed))
            if position not in best or tuned.loss < best[position][0].loss:
                best[position] = tuned, steps, chain
    heads, notes = [], {}
    for position, (tuned, steps, chain) in best.items():
        heads.append(Head((*chain, *tuned.fit()), output_columns(data, position)))
        notes[data.targets[position].name] = f"{describe_steps(steps)} with {tuned.setting}"
    return FitResult(heads, None, {"chosen": notes})


def usual_steps(data: Dataset) -> list[list[Step]]:
    points = len(data.spectra.axis)
    window = max(11, points // 50 | 1)
    texts = ["raw", "snv"]
    if points >= 2 * window:
        savgol = f"savgol:window={window}:order=2"
        texts += [f"{savgol}:deriv=1", f"snv,{savgol}:deriv=1", f"{savgol}:deriv=2"]
    return [parse_steps(text) for text in texts]
