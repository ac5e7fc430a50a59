"""Lists the candidates for a table, and searches them within the limits of an edge model."""

import time
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from edgenir.operators import ConvertSignal, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_converters.preprocessing import (
    Step,
    describe_steps,
    fit_steps,
    learns_from_data,
    parse_steps,
)
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.methods import find_method
from edgenir_models.methods.auto.learners import LEARNERS
from edgenir_models.methods.auto.recipes import recipes
from edgenir_models.methods.auto.stacking import stack
from edgenir_models.methods.base import FitResult, Settings, takes
from edgenir_models.methods.examples import Chain, Examples, Learner, features_of
from edgenir_models.methods.search import (
    Candidate,
    Fitter,
    OutOfTimeError,
    deadline_of,
    learner_fitter,
    nested_plan,
    plain_plan,
    search,
    single_fit_plan,
)

MAX_MEMBERS = 10  # shared by the targets: each costs the device some tens of microseconds
MAX_BYTES = 4_000_000  # of the members, which leaves room under 5 MB for the checks
MANY_SAMPLES = 600  # from here a held-out quarter is test enough, and a network has a chance
_MIN_MEMBERS = 3
_MAX_POINTS = 400
_MAX_SCANS = 50  # of one sample: leaving it out costs their cube
_NETWORKS = ("cnn", "multi-block")
_NETWORK_SECONDS = 90.0


@takes("candidates", "epochs", "augment", "precision")
def fit(data: Dataset, settings: Settings) -> FitResult:
    settings = settings._replace(started=settings.started or time.monotonic())
    many = data.samples >= MANY_SAMPLES
    candidates = _candidates(data, settings)
    if many and find_spec("tensorflow"):
        candidates += [
            Candidate(name, partial(_network_fitter, name, data, settings), False, _NETWORK_SECONDS)
            for name in _NETWORKS
        ]
    folded_plan = plain_plan if settings.tested_outside else nested_plan
    plan = (single_fit_plan if many else folded_plan)(data, settings.seed)
    members = max(_MIN_MEMBERS, MAX_MEMBERS // len(data.targets))
    return search(data, settings, candidates, plan, stack, members, MAX_BYTES / len(data.targets))


def _candidates(data: Dataset, settings: Settings) -> list[Candidate]:
    """Given steps are the only preprocessing, so that only the learners are tried."""
    tries: list[tuple[str, Chain, Spectra, list[Step], str]]
    if settings.steps is not None:
        tries = [(name, (), data.spectra, settings.steps, "") for name in LEARNERS]
    else:
        light = _may_be_light(data.spectra)
        views = cache(partial(_shortened, data.spectra))
        tries = []
        for recipe in recipes():
            logarithm = recipe.logarithm and light
            before, spectra = views(logarithm)
            steps = recipe.steps(spectra.axis)
            tries.append((recipe.learner, before, spectra, steps, "log," if logarithm else ""))
    candidates = {}
    for learner, before, spectra, steps, prefix in tries:
        name = f"{learner} after {prefix}{describe_steps(steps)}"
        learn = partial(_on_few_scans, LEARNERS[learner])
        prepare = partial(_fitter, data, before, spectra, steps, learn, settings.seed)
        candidates[name] = Candidate(name, prepare)
    return list(candidates.values())


def _fitter(
    data: Dataset, before: Chain, spectra: Spectra, steps: list[Step], learn: Learner, seed: int
) -> Fitter:
    """`spectra` are the data's after `before`. Steps that learn nothing are applied only once."""

    def preprocess(rows: Indices | slice) -> tuple[Chain, Floats]:
        chain = fit_steps(steps, spectra[rows])
        return (*before, *chain), features_of(chain, spectra.values)

    if learns_from_data(steps):
        return learner_fitter(data, preprocess, learn, seed)
    fixed = preprocess(slice(1))
    return learner_fitter(data, lambda _: fixed, learn, seed)


def _may_be_light(spectra: Spectra) -> bool:
    """Whether a logarithm might straighten the values, and a new scan is sure to have one."""
    named = spectra.signal.startswith(("reflectance", "transmittance", "counts", UNKNOWN))
    return named and bool(spectra.values.min() > 0.02 * spectra.values.mean())


def _shortened(spectra: Spectra, logarithm: bool) -> tuple[Chain, Spectra]:
    """A long axis is averaged down: near-infrared bands are far wider than its step."""
    chain: Chain = (ConvertSignal("reflectance", "absorbance"),) if logarithm else ()
    axis, stride = spectra.axis, -(-len(spectra.axis) // _MAX_POINTS)
    if stride > 1:
        axis = np.linspace(axis[0], axis[-1], -(-len(axis) // stride))
        steps = f"savgol:window={stride + 1 | 1}:order=1,resample:points={len(axis)}"
        chain += fit_steps(parse_steps(steps), spectra[:1])
    return chain, Spectra(axis, run(chain, spectra.values), spectra.axis_unit)


def _on_few_scans(learn: Learner, examples: Examples) -> Chain:
    if np.bincount(examples.groups).max() <= _MAX_SCANS:
        return learn(examples)
    rows = np.random.default_rng(examples.seed).permutation(len(examples.groups))
    rows = rows[np.argsort(examples.groups[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(examples.groups[rows], examples.groups[rows])
    return learn(examples.at(rows[rank < _MAX_SCANS]))


def _network_fitter(name: str, data: Dataset, settings: Settings) -> Fitter:
    deadline = deadline_of(settings)

    def watch(task: str, done: float, total: float | None) -> None:
        if time.monotonic() > deadline:
            raise OutOfTimeError
        settings.progress(f"{name}: {task}", done, total)

    def fit_network(position: int, rows: Indices, others: Indices) -> tuple[Chain, Floats]:
        watched = settings._replace(method=name, progress=watch)
        (head,) = find_method(name)(data.only(position)[rows], watched).heads
        return head.chain, run(head.chain, data.X[others])

    return fit_network
