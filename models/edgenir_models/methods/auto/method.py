"""Lists the candidates for a table, and searches them within the limits of an edge model."""

import time
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from typing import NamedTuple

import numpy as np

from edgenir.operators import Affine, ConvertSignal, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.disturbances import disturb
from edgenir_converters.building.samples import Indices
from edgenir_converters.preprocessing import (
    Step,
    describe_steps,
    fit_steps,
    learns_from_data,
    parse_steps,
)
from edgenir_devices.axes import convert_axis
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.methods import find_method
from edgenir_models.methods.auto.glsw import glsw
from edgenir_models.methods.auto.learners import LEARNERS
from edgenir_models.methods.auto.recipes import Recipe, recipes
from edgenir_models.methods.auto.relevance import FINE, MILD, SHARP, band_weights
from edgenir_models.methods.auto.stacking import stack
from edgenir_models.methods.base import FitResult, Settings, takes
from edgenir_models.methods.examples import Chain, Examples, examples_of, features_of
from edgenir_models.methods.plans import nested_plan, single_fit_plan
from edgenir_models.methods.search import Candidate, Fitter, OutOfTimeError, deadline_of, search

MAX_MEMBERS = 12  # shared by the targets: each costs the device some microseconds
MAX_BYTES = 4_000_000  # of the members, which leaves room under 5 MB for the checks
MANY_SAMPLES = 600  # from here a held-out quarter is test enough, and a network has a chance
_MANY_IN_BATCHES = 2000  # until here, every batch is worth testing
_MIN_MEMBERS = 3
_MIN_CANDIDATES, _MAX_CANDIDATES = 32, 96  # by default
_WORK = 10e6  # candidates x fits x scans^1.4, to which the search's time is about proportional
_NESTED_FITS, _SINGLE_FIT = 15, 0.4  # the single fit is of many rows, which cost less each
_MAX_POINTS = 400
_MAX_SCANS = 50  # of one sample: leaving it out costs their cube
_FOCUS = {"weighted": MILD, "few": SHARP, "narrow": FINE}
_NETWORKS = ("cnn", "multi-block")
_NETWORK_SECONDS = 90.0


class _Scans(NamedTuple):
    """The scans after `chain`, as measured and as disturbed."""

    chain: Chain
    spectra: Spectra
    disturbed: Floats


@takes("candidates", "epochs", "augment", "precision")
def fit(data: Dataset, settings: Settings) -> FitResult:
    settings = settings._replace(started=settings.started or time.monotonic())
    many = data.samples >= (MANY_SAMPLES if data.batches is None else _MANY_IN_BATCHES)
    scans = _with_disturbed(data.spectra, settings.seed)
    candidates = _candidates(data, scans, settings)
    quick = len(candidates)
    if many and find_spec("tensorflow"):
        for name in _NETWORKS:
            prepare = partial(_network_fitter, name, data, scans, settings)
            candidates.append(Candidate(name, prepare, False, _NETWORK_SECONDS))
    if many:
        plan = single_fit_plan(data, settings.seed)
    else:
        plan = nested_plan(data, settings.seed, settings.tested_outside)
    work = len(data.targets) * (_SINGLE_FIT if many else _NESTED_FITS) * len(data) ** 1.4
    count = min(quick, int(np.clip(_WORK / work, _MIN_CANDIDATES, _MAX_CANDIDATES)))
    members = max(_MIN_MEMBERS, MAX_MEMBERS // len(data.targets))
    max_bytes = MAX_BYTES / len(data.targets)
    return search(data, settings, candidates, count, plan, stack, members, max_bytes)


def _with_disturbed(spectra: Spectra, seed: int) -> _Scans:
    nm = convert_axis(spectra.axis, spectra.axis_unit, "nm")
    disturbed = disturb(spectra.values, nm, np.random.default_rng(seed))
    values = np.ascontiguousarray(spectra.values)  # as a worker receives them
    return _Scans((), Spectra(spectra.axis, values, spectra.axis_unit, spectra.signal), disturbed)


def _candidates(data: Dataset, scans: _Scans, settings: Settings) -> list[Candidate]:
    """Given steps replace the recipes' own, so that only the learners and weightings are tried."""
    tries: list[tuple[Recipe, _Scans, list[Step]]] = []
    if settings.steps is not None:
        for (bands, damped), learner in product(
            [("weighted", False), ("all", False), ("weighted", True), ("few", False)], LEARNERS
        ):
            recipe = Recipe(learner, 0, 0, None, bands=bands, glsw=damped)
            tries.append((recipe, scans, settings.steps))
    else:
        light, shortened = _may_be_light(scans.spectra), cache(partial(_shortened, scans))
        for recipe in recipes():
            possible = recipe._replace(logarithm=recipe.logarithm and light)
            short = shortened(possible.logarithm)
            tries.append((possible, short, recipe.steps(short.spectra.axis)))
    labels = [
        examples_of(data, at, data.X[:, :0], settings.seed) for at in range(len(data.targets))
    ]
    candidates = {}
    for recipe, source, steps in tries:
        name = (
            f"{recipe.learner} on {recipe.bands} bands{' with GLSW' * recipe.glsw} "
            f"after {'log,' * recipe.logarithm}{describe_steps(steps)}"
        )
        candidates[name] = Candidate(name, partial(_fitter, recipe, source, steps, labels))
    return list(candidates.values())


def _fitter(recipe: Recipe, scans: _Scans, steps: list[Step], labels: list[Examples]) -> Fitter:
    """`labels` has each target's examples, yet without features."""

    def preprocess(rows: Indices | slice) -> tuple[Chain, Floats, Floats]:
        chain = fit_steps(steps, scans.spectra[rows])
        features = features_of(chain, scans.spectra.values)
        return (*scans.chain, *chain), features, _run_or(features, chain, scans.disturbed)

    fixed = None if learns_from_data(steps) else preprocess(slice(1))

    def fit_rows(position: int, rows: Indices, others: Indices) -> tuple[Chain, Floats]:
        before, features, disturbed = fixed or preprocess(rows)
        rows = rows[_few_scans_each(labels[position].groups[rows], labels[position].seed)]
        examples = labels[position]._replace(features=features).at(rows)
        learned = _learn(recipe, examples, disturbed[rows])
        outputs = run(learned, np.vstack([features[others], disturbed[others]]))
        return (*before, *learned), outputs.reshape(2, len(others), -1)

    return fit_rows


def _learn(recipe: Recipe, examples: Examples, disturbed: Floats) -> Chain:
    chain: Chain = ()
    if recipe.glsw and not np.array_equal(disturbed, examples.features):
        chain += (glsw(disturbed - examples.features),)
        examples = examples._replace(features=chain[-1](examples.features))
    if recipe.bands in _FOCUS:
        weights = band_weights(examples, _FOCUS[recipe.bands])
        chain += (Affine(weights, np.zeros(1)),)
        examples = examples._replace(features=examples.features * weights)
    return *chain, *LEARNERS[recipe.learner](examples)


def _run_or(fallback: Floats, chain: Chain, rows: Floats) -> Floats:
    """Run a chain on disturbed rows. One that it cannot take, as below zero, keeps `fallback`."""
    with np.errstate(all="ignore"):
        outputs = run(chain, rows).reshape(len(rows), -1)
    return np.where(np.isfinite(outputs).all(axis=1, keepdims=True), outputs, fallback)


def _may_be_light(spectra: Spectra) -> bool:
    """Return whether a logarithm might straighten the values, and a new scan will have one."""
    named = spectra.signal.startswith(("reflectance", "transmittance", "counts", UNKNOWN))
    return named and bool(spectra.values.min() > 0.02 * spectra.values.mean())


def _shortened(scans: _Scans, logarithm: bool) -> _Scans:
    """Average a long axis down: near-infrared bands are far wider than its step."""
    spectra = scans.spectra
    chain: Chain = (ConvertSignal("reflectance", "absorbance"),) if logarithm else ()
    axis, stride = spectra.axis, -(-len(spectra.axis) // _MAX_POINTS)
    if stride > 1:
        axis = np.linspace(axis[0], axis[-1], -(-len(axis) // stride))
        steps = f"savgol:window={stride + 1 | 1}:order=1,resample:points={len(axis)}"
        chain += fit_steps(parse_steps(steps), spectra[:1])
    values = np.ascontiguousarray(run(chain, spectra.values))
    disturbed = _run_or(values, chain, scans.disturbed)
    return _Scans(chain, Spectra(axis, values, spectra.axis_unit), disturbed)


def _few_scans_each(groups: Indices, seed: int) -> Indices | slice:
    """Return rows with at most `_MAX_SCANS` of each sample."""
    if np.bincount(groups).max() <= _MAX_SCANS:
        return slice(None)
    rows = np.random.default_rng(seed).permutation(len(groups))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    return rows[rank < _MAX_SCANS]


def _network_fitter(name: str, data: Dataset, scans: _Scans, settings: Settings) -> Fitter:
    deadline = deadline_of(settings)

    def watch(task: str, done: float, total: float | None) -> None:
        if time.monotonic() > deadline:
            raise OutOfTimeError(f"The budget ended before {name} was fitted.")
        settings.progress(f"{name}: {task}", done, total)

    def fit_network(position: int, rows: Indices, others: Indices) -> tuple[Chain, Floats]:
        watched = settings._replace(method=name, progress=watch)
        (head,) = find_method(name)(data.only(position)[rows], watched).heads
        outputs = run(head.chain, data.X[others])
        return head.chain, np.stack(
            [outputs, _run_or(outputs, head.chain, scans.disturbed[others])]
        )

    return fit_network
