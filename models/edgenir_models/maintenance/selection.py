"""Chooses the samples whose laboratory values would teach a calibration most.

A calibration is taken to be a Bayesian linear regression on the spectra's principal components.
Its uncertainty depends on which samples have values, and not on the values themselves. So each
choice is the sample that most lowers the mean variance of prediction over the whole collection:
a sequential I-optimal design.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter
from sklearn.metrics.pairwise import euclidean_distances

from edgenir.model import Model
from edgenir.operators import Snv, run
from edgenir_converters.arguments import require_model, require_spectra
from edgenir_converters.building.checks import principal_components
from edgenir_converters.building.columns import row_name, sample_names
from edgenir_converters.building.grouping import first_duplicates, physical_samples
from edgenir_converters.building.samples import Indices, sample_means
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.candidates import analysed_rows, target_headers

_MAX_COMPONENTS = 30
_WHITENING = 0.25  # the power of its variance by which a component is divided
_NOISE = 0.05  # the variance of a laboratory value, as a share of the variance between samples
_MAX_NEIGHBOURS = 500
_ISOLATED = 5.0  # times the 90th percentile of the distance to a neighbour
_MIN_TO_JUDGE = 10  # samples


class Choice(NamedTuple):
    """A sample to send to the laboratory.

    Attributes
    ----------
    sample
        Its name, or "row N" if it has none.
    rows
        The places of its sound scans among those given.
    remaining
        The share of the uncertainty about the collection that is left once this sample, and
        those before it, have values. Where it levels off, further samples add little.
    """

    sample: str
    rows: tuple[int, ...]
    remaining: float


def select(
    scans: Spectra,
    count: int,
    *,
    model: Model | None = None,
    group: str | None = None,
    analysed: Sequence[bool] | None = None,
) -> list[Choice]:
    """Choose which samples to send to the laboratory, the most useful first.

    Repeat scans count as one sample. Bad scans, and scans unlike any other sample's, are left
    out and logged. The first choices of a long list are the same as those of a short one.

    Parameters
    ----------
    scans
        The collection to choose from. It needs no reference values.
    count
        How many samples to choose. Fewer are returned if there are no more.
    model
        Choose what this model's calibration lacks. Default: span the collection from nothing.
    group
        The column that names physical samples. Default: `sample_id`, or the scans' names.
    analysed
        For each scan, whether its sample has a laboratory value already. Such a sample is not
        chosen, and others like it become less useful. Default: those with a value in the columns
        of the model's targets.

    Returns
    -------
    list of Choice
        Each with its `sample`, its `rows` in `scans`, and the uncertainty `remaining`.

    Examples
    --------
    >>> import edgenir
    >>> scans = edgenir.load_tecator("test").replace(columns={})
    >>> chosen = select(scans, 5, model=edgenir.load("demo"))
    >>> len(chosen), chosen[0].remaining > chosen[-1].remaining
    (5, True)
    """
    require_spectra(scans, "select")
    if model is not None:
        require_model(model, "select")
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"count is a whole number from 1, not {count!r}.")
    if analysed is None:
        analysed = analysed_rows(scans, target_headers(scans, model))
    done = np.asarray(analysed, bool)
    if done.shape != (len(scans),):
        raise InputError(f"analysed has {done.size} entries for {len(scans)} scans.")
    names = sample_names(scans, group)
    rows, prepared = _sound_scans(scans, model)
    groups = physical_samples(names, first_duplicates(scans.values))
    usual = ~isolated_scans(prepared, groups[rows])
    _log_left_out(scans, rows[~usual], "are unlike any other sample's. Scan them again")
    rows, prepared = rows[usual], prepared[usual]

    samples = np.unique(groups[rows])
    features, information = _design(sample_means(prepared, groups[rows]), model)
    known, chosen = np.isin(samples, groups[done]), []
    if known.all():
        log.warning("Every sample has a laboratory value already. Ranking them as if none had.")
        known = ~known
    for at, remaining in _rank(features, information, known, count):
        own = rows[groups[rows] == samples[at]].tolist()
        name = names[own[0]] if names else ""
        chosen.append(Choice(name or f"row {own[0] + 1}", tuple(own), remaining))
    if len(chosen) < count:
        log.warning(f"Only {len(chosen)} sound samples are left to choose from.")
    return chosen


def sound_rows(scans: Spectra) -> NDArray[np.bool_]:
    """Return which scans are not faulty, flat, far out of scale or short of a number."""
    with np.errstate(all="ignore"):
        spread = np.nan_to_num(scans.values.std(axis=1), posinf=0)
    usual = np.median(spread[spread > 0]) if spread.any() else 0
    sound: NDArray[np.bool_] = (spread > usual / 1000) & (spread < usual * 1000)
    sound[list(scans.faults)] = False
    return sound


def _sound_scans(scans: Spectra, model: Model | None) -> tuple[Indices, Floats]:
    """Return the rows that are not bad scans, and their spectra without scatter."""
    if not len(scans):
        raise InputError("There are no scans to choose from.")
    cause = ""
    if model:
        results = model.predict(scans)
        sound = results.statuses != "bad-scan"
        cause = "" if sound.any() else f" {results[0].reasons[0].text}"
    else:
        sound = sound_rows(scans)
    if not sound.any():
        raise InputError(f"None of the {len(scans)} scans is sound.{cause}")
    _log_left_out(scans, np.flatnonzero(~sound), "are faulty, flat or miss a number")
    values = scans.values[sound]
    if model:
        values = run(model.manifest.front, model.aligner_for(scans)(values))
    return np.flatnonzero(sound), Snv()(values)


def _log_left_out(scans: Spectra, rows: Indices, cause: str) -> None:
    if len(rows):
        first = ", ".join(row_name(scans, row) for row in rows[:5])
        log.warning(f"Left out {len(rows)} of {len(scans)} scans ({first}) that {cause}.")


def isolated_scans(prepared: Floats, groups: Indices) -> NDArray[np.bool_]:
    """Find scans far from every other sample. A spike would otherwise look most instructive."""
    others = np.unique(groups, return_index=True)[1]
    if len(others) < _MIN_TO_JUDGE:
        return np.zeros(len(groups), bool)
    others = others[:: -(-len(others) // _MAX_NEIGHBOURS)]
    steps = np.diff(prepared)
    distances = euclidean_distances(steps, steps[others], squared=True)
    distances[groups[:, None] == groups[others]] = np.inf
    # The matrix product is quick, but it rounds, so the nearest is measured again.
    nearest = np.linalg.norm(steps - steps[others[distances.argmin(axis=1)]], axis=1)
    isolated: NDArray[np.bool_] = nearest > _ISOLATED * np.quantile(nearest, 0.9, method="lower")
    return isolated


def _design(samples: Floats, model: Model | None) -> tuple[Floats, Floats]:
    """Return each sample's regressors, and the precision of their coefficients so far."""
    known = _calibration_like(model) if model else samples[:0]
    both = np.vstack([samples, known])
    if (points := both.shape[1]) >= 20:
        both = savgol_filter(both, 2 * max(2, points // 80) + 1, 2, deriv=1)
    centre, components, variances = principal_components(both, min(_MAX_COMPONENTS, *both.shape))
    scores = (both - centre) @ components.T / np.maximum(variances, 1e-30) ** _WHITENING
    scores /= np.sqrt(np.mean(np.sum(scores**2, axis=1))) or 1
    features = np.column_stack([np.ones(len(both)), scores]) / np.sqrt(_NOISE)
    information, old = np.eye(features.shape[1]), features[len(samples) :]
    if model:
        information += old.T @ old * model.manifest.origin.get("samples", len(old)) / len(old)
    return features[: len(samples)], information


def _calibration_like(model: Model) -> Floats:
    """Return spectra with the calibration's mean and covariance, which its checks record."""
    checks = model.manifest.checks
    seen = checks.weights > 0
    steps = checks.components[seen] * np.sqrt(seen.sum() / checks.weights[seen, None])
    centre = checks.centre if checks.snv else run(model.manifest.front, model.probe_scan().values)
    return Snv()(centre + np.vstack([steps, -steps]))


def _rank(
    features: Floats, information: Floats, analysed: NDArray[np.bool_], count: int
) -> list[tuple[int, float]]:
    """Return each choice, with the share of the mean variance of prediction that it leaves."""
    covariance = np.linalg.inv(information + features[analysed].T @ features[analysed])
    moments = features.T @ features / len(features)
    at_first, free, ranked = np.vdot(covariance, moments), ~analysed, []
    for _ in range(min(count, int(free.sum()))):
        moved = features @ covariance
        variances = 1 + np.sum(moved * features, axis=1)
        gains = np.sum(moved @ moments * moved, axis=1) / variances
        best = int(np.where(free, gains, -1).argmax())
        free[best] = False
        covariance -= np.outer(moved[best], moved[best]) / variances[best]
        ranked.append((best, float(np.vdot(covariance, moments) / at_first)))
    return ranked
