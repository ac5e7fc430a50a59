"""A small dense network, fitted by scikit-learn and run on the device by NumPy alone."""

import warnings
from functools import partial
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from edgenir.operators import Activation, Dense, Operator, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_converters.preprocessing import Step, describe_steps, fit_steps, parse_steps
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import FitResult, Settings, takes
from edgenir_models.methods.examples import (
    Chain,
    Examples,
    Learner,
    examples_of,
    features_of,
    with_cwt,
)
from edgenir_models.methods.plans import single_fit_plan
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.projections import principal_scores
from edgenir_models.methods.search import Candidate, Fitter, search

WIDTHS = (4, 8, 16, 32, 64, 128, 256)
DEPTHS = (1, 2, 3)
ACTIVATIONS = ("identity", "logistic", "tanh", "relu")

_MAX_SCORES = 40
_FULL_BATCH_ROWS = 2000  # L-BFGS up to here, and Adam beyond
_FEW_ROWS = 300  # past these, the two widest layers are tried only on request
_PASSES = {"lbfgs": 300, "adam": 60}


@takes("candidates", "epochs")
def fit(data: Dataset, settings: Settings) -> FitResult:
    return _search_grid(data, settings, _steps_of(settings))


@takes("candidates", "epochs")
def fit_on_cwt(data: Dataset, settings: Settings) -> FitResult:
    return _search_grid(data, settings, with_cwt(_steps_of(settings)))


def _steps_of(settings: Settings) -> list[Step]:
    return parse_steps("snv") if settings.steps is None else settings.steps


def _search_grid(data: Dataset, settings: Settings, steps: list[Step]) -> FitResult:
    """The inputs are principal scores, since neighbouring wavelengths say nearly the same."""
    plan = single_fit_plan(data, settings.seed)
    training = data[plan.fit_rows(plan.left_out[0])]
    chain = fit_steps(steps, training.spectra)
    features = features_of(chain, training.spectra.values)
    scores = principal_scores(features, 0.5, min(_MAX_SCORES, training.samples))
    before = (*chain, scores)
    inputs = run(before, data.X)
    examples = [examples_of(data, at, inputs, settings.seed) for at in range(len(data.targets))]

    candidates = []
    for width, depth, activation in product(WIDTHS, DEPTHS, ACTIVATIONS):
        learn = partial(_learn, (width,) * depth, activation, settings.epochs)
        prepare = partial(_fitter, before, examples, learn)
        candidates.append(Candidate(f"{depth} x {width} {activation}", prepare, refits=False))
    widths = WIDTHS if len(data) <= _FEW_ROWS else WIDTHS[:-2]
    count = len(widths) * len(DEPTHS) * len(ACTIVATIONS)
    fitted = search(data, settings, candidates, count, plan, _best_alone)
    return fitted._replace(notes={"steps": describe_steps(steps), **fitted.notes})


def _fitter(before: Chain, examples: list[Examples], learn: Learner) -> Fitter:
    def fit_rows(position: int, rows: Indices, others: Indices) -> tuple[Chain, Floats]:
        learned = learn(examples[position].at(rows))
        return (*before, *learned), run(learned, examples[position].features[others])[None]

    return fit_rows


def _best_alone(errors: Floats, samples: int, max_count: int) -> Floats:
    weights = np.zeros(errors.shape[-1])
    weights[np.sum(errors[0] ** 2, axis=0).argmin()] = 1
    return weights


def _learn(
    layers: tuple[int, ...], activation: str, epochs: int | None, examples: Examples
) -> Chain:
    def train(rows: slice | np.ndarray) -> Chain:
        features, y = examples.features[rows], examples.y[rows]
        return _train(features, y, layers, activation, epochs, examples.seed)

    if not examples.classes:
        return train(slice(None))
    # A network fits its own rows almost perfectly, so only others can say how sure it may be.
    held_out = np.empty(examples.y.shape)
    for rows, held in examples.folds(3):
        held_out[held] = run(train(rows), examples.features[held])
    return *train(slice(None)), *as_probabilities(examples, held_out)


def _train(
    features: Floats,
    y: Floats,
    layers: tuple[int, ...],
    activation: str,
    epochs: int | None,
    seed: int,
) -> Chain:
    solver = "lbfgs" if len(features) <= _FULL_BATCH_ROWS else "adam"
    mean, spread = y.mean(axis=0), float(y.std()) or 1
    network = MLPRegressor(
        hidden_layer_sizes=layers,
        activation=activation,
        solver=solver,
        alpha=0.01,
        max_iter=epochs or _PASSES[solver],
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the cap on passes is deliberate
        scaled = (y - mean) / spread
        network.fit(features, scaled if y.shape[1] > 1 else scaled[:, 0])
    *hidden, last = map(Dense, network.coefs_, network.intercepts_)
    chain: list[Operator] = []
    for dense in hidden:
        chain += [dense] if activation == "identity" else [dense, Activation(activation)]
    return *chain, Dense(last.matrix * spread, last.offset * spread + mean)
