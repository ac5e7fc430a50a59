"""The search of the quick methods: each preprocessing in turn, and the best for each target."""

from collections.abc import Callable
from typing import NamedTuple

from edgenir.modelfile.facts import Hyperparameters
from edgenir.modelfile.manifest import Head
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.feature_checks import standardiser
from edgenir_converters.preprocessing import (
    Step,
    describe_steps,
    fit_steps,
    parse_steps,
    usual_savgol,
)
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
    """A learner's best setting: its cross-validated squared error, its name, and how to fit it."""

    loss: float
    setting: str
    fit: Callable[[], Chain]
    hyperparameters: Hyperparameters = {}


def tune(
    data: Dataset, settings: Settings, tuner: Callable[[Examples], Tuned], cwt: bool
) -> FitResult:
    """Tune a learner after each preprocessing, and keep the best for each target.

    Nothing is held out here: the caller cross-validates the whole search.
    """
    if data.features:
        options: list[list[Step]] = [[Step("autoscale", {})]]
    elif cwt:
        options = [with_cwt(parse_steps("snv") if settings.steps is None else settings.steps)]
    else:
        options = usual_steps(data) if settings.steps is None else [settings.steps]
    best: dict[int, tuple[Tuned, list[Step], Chain]] = {}
    for steps in options:
        chain = (standardiser(data.X),) if data.features else fit_steps(steps, data.spectra)
        features = features_of(chain, data.X)
        for position in range(len(data.targets)):
            tuned = tuner(examples_of(data, position, features, settings.seed))
            if position not in best or tuned.loss < best[position][0].loss:
                best[position] = tuned, steps, chain
    heads, chosen = [], {}
    hyperparameters: dict[str, Hyperparameters] = {}
    for position, (tuned, steps, chain) in best.items():
        name, text = data.targets[position].name, describe_steps(steps)
        heads.append(Head((*chain, *tuned.fit()), output_columns(data, position)))
        chosen[name] = f"{text} with {tuned.setting}"
        hyperparameters[name] = {"steps": text, **tuned.hyperparameters}
    return FitResult(heads, notes={"chosen": chosen, "hyperparameters": hyperparameters})


def usual_steps(data: Dataset) -> list[list[Step]]:
    texts = ["raw", "snv"]
    if savgol := usual_savgol(len(data.spectra.axis)):
        texts += [f"{savgol}:deriv=1", f"snv,{savgol}:deriv=1", f"{savgol}:deriv=2"]
    return [parse_steps(text) for text in texts]
