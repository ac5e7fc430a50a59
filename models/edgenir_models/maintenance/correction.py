"""A Gaussian process on a frozen model's errors, in the order that the laboratory measured them.

The error is a sum of terms: a bias, a slope, linear functions of the scan, and a random walk. Each
has a part that the instruments share and a part of their own. How large each term is, and how large
the noise, is not known, so the answer is averaged over many draws of those sizes, each weighed by
how well it explains the values. One value therefore moves the bias alone, and a hundred may refit
the model. Errors are in units of the frozen model's standard error.

A sample that several instruments scanned has one laboratory value. Its errors therefore share most
of their noise, and are left out together.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from scipy.linalg import lapack

from edgenir_converters.building.samples import Indices
from edgenir_devices.signals import Floats

# The range of each term's standard deviation. Draws are uniform in its logarithm.
Prior = Mapping[str, tuple[float, float]]

FULL: Prior = {
    "bias": (0.5, 10),
    "slope": (0.1, 1),
    "scores": (0.03, 1.5),
    "residual": (0.05, 10),
    "monitor": (0.02, 1),
    "members": (0.1, 1.5),
    "drift": (0.02, 0.3),
    "own": (0.1, 1.5),  # an instrument's part of a term, beside the shared part
}
BIAS_AND_DRIFT: Prior = {name: FULL[name] for name in ("bias", "drift", "own")}
UNLIMITED = (1e4, 1e4)  # which makes a term's estimate that of least squares

_DRAWS = 256
_NOISE = (-0.15, 0.4)  # the mean and SD of the logarithm of its standard deviation
_OWN_NOISE = (0.01, 0.7)  # the share of a sample's noise variance that differs by instrument
_SUSPECT_PROBABILITY = 2e-4
_MIN_SUSPECT_ERROR = 5.0
_MAX_SUSPECT_SHARE = 0.25
_MIN_FOR_SPREAD = 4


class Correction(NamedTuple):
    """What the process learned. The arrays have an entry for each sample.

    Attributes
    ----------
    coefficients
        For each term, a row for each instrument. The bias includes the drift up to now.
    forecasts, forecast_sds
        Each error as the earlier samples alone predicted it.
    left_out
        Each error as all the other samples predict it.
    next_sds
        The standard deviation of the corrected error of another sample like each.
    probabilities
        The chance of an error at least so far from `left_out`, on that side.
    """

    coefficients: dict[str, Floats]
    forecasts: Floats
    forecast_sds: Floats
    left_out: Floats
    next_sds: Floats
    probabilities: Floats


def fit_robustly(
    terms: Mapping[str, Floats], errors: Floats, instruments: Floats, prior: Prior, samples: Indices
) -> tuple[Correction, NDArray[np.bool_]]:
    """Return the correction from the samples that the others bear out, and which those are."""
    kept = np.ones(len(errors), bool)
    spare = int(np.ceil(_MAX_SUSPECT_SHARE * len(errors)))
    while True:
        found = fit_correction(
            {name: rows[kept] for name, rows in terms.items()},
            errors[kept],
            instruments[kept],
            prior,
            samples[kept],
        )
        misses = np.abs(errors[kept] - found.left_out)
        suspect = found.probabilities < _SUSPECT_PROBABILITY
        suspect &= misses > _MIN_SUSPECT_ERROR * _usual_miss(terms, errors[kept], misses)
        if not suspect.any() or not spare:
            return found, kept
        # A gross error makes its neighbours look wrong too, so only the worst go in each round.
        worst = np.argsort(-misses * suspect)[: min(spare, 1 + len(errors) // 50)]
        worst = worst[suspect[worst] & (misses[worst] >= 0.7 * misses[worst[0]])]
        kept[np.flatnonzero(kept)[worst]] = False
        spare -= len(worst)
        if not kept.any():
            return found, kept


def _usual_miss(terms: Mapping[str, Floats], errors: Floats, misses: Floats) -> float:
    """Return a robust SD of sound values' misses, which on changed scans is far more than 1."""
    if len(errors) < _MIN_FOR_SPREAD:  # the monitor tells how far the scans have changed
        readings = terms.get("monitor", np.zeros((1, 1)))
        return max(1.0, float(np.sqrt(np.median(np.linalg.norm(readings, axis=1)))))
    # Among few values, one gross error spoils every miss, and so the errors' own spread counts.
    spread = min(np.median(misses), stats.median_abs_deviation(errors))
    return max(1.0, float(spread / special.ndtri(0.75)))


def fit_correction(
    terms: Mapping[str, Floats],
    errors: Floats,
    instruments: Floats,
    prior: Prior,
    samples: Indices | None = None,
) -> Correction:
    """Fit the process.

    `instruments` has a row for each error, with a 1 for its instrument. `samples` numbers the
    physical samples, if any is on several instruments.
    """
    count, names = len(errors), [name for name in terms if name in prior]
    variances, noises = _draws(prior)
    own, drift = (variances.get(name, np.zeros(_DRAWS)) for name in ("own", "drift"))
    sizes = np.column_stack([variances[name] for name in names])
    kernels = np.array([terms[name] @ terms[name].T for name in names])
    same, steps = instruments @ instruments.T, np.arange(1.0, count + 1)
    walk = np.minimum.outer(steps, steps)
    together = np.eye(count, dtype=bool) if samples is None else samples[:, None] == samples
    twins = np.nonzero(together & ~np.eye(count, dtype=bool))
    shared = noises * (1 - np.random.default_rng(0).permutation(np.geomspace(*_OWN_NOISE, _DRAWS)))

    alphas, innovations, sds, misses, doubts, log_precisions = np.empty((6, _DRAWS, count))
    for draw in range(_DRAWS):
        covariance = np.tensordot(sizes[draw], kernels, 1) + drift[draw] * walk
        covariance *= 1 + own[draw] * same
        covariance += variances["bias"][draw] * (same - 1) / 2
        covariance.flat[:: count + 1] += noises[draw] + 1e-13 * covariance.diagonal()
        covariance[twins] += shared[draw]
        # Row i of the Cholesky factor is the forecast of sample i from those before it.
        factor, inverse = _cholesky_and_inverse(covariance)
        sds[draw], innovations[draw] = factor.diagonal(), inverse @ errors
        alphas[draw] = innovations[draw] @ inverse
        misses[draw], doubts[draw], log_precisions[draw] = _left_out(
            inverse, alphas[draw], together
        )

    surprises = innovations**2 / 2 + np.log(sds)
    evidence = -np.cumsum(surprises, axis=1)
    forecasts = _mixture(evidence + surprises, errors - innovations * sds, sds**2)
    without = evidence[:, -1:] + (misses * alphas - log_precisions) @ together / 2
    below = np.sum(special.softmax(without, 0) * special.ndtr(misses / doubts**0.5), axis=0)

    alphas *= special.softmax(evidence[:, -1])[:, None]

    def loadings(size: Floats) -> Floats:
        found: Floats = size @ alphas + instruments.T * (size * own @ alphas)
        return found

    coefficients: dict[str, Floats] = {
        name: loadings(variances[name]) @ terms[name] for name in names
    }
    apart = (instruments.T - 1) @ (variances["bias"] @ alphas) / 2
    coefficients["bias"] += (loadings(drift) @ steps + apart)[:, None]
    left_out, left_out_sds = _mixture(without, errors - misses, doubts)
    # An earlier error of the same sample would give this one away.
    again = np.tril(together, -1).any(axis=1)
    forecast, forecast_sds = np.where(again, (left_out, left_out_sds), forecasts)
    # Leaving out an instrument's only value forgets its bias, which the next sample will know.
    varying = [at for at, name in enumerate(names) if name != "bias"]
    scatter = sizes[:, varying] @ np.einsum("kii->ki", kernels)[varying] + drift[:, None]
    scatter = (scatter * (1 + own[:, None]) + noises[:, None]) * (1 + 1 / same.sum(axis=0))
    next_sds = _mixture(evidence[:, -1:], misses, np.minimum(doubts, scatter))[1]
    probabilities = np.minimum(below, 1 - below)
    return Correction(coefficients, forecast, forecast_sds, left_out, next_sds, probabilities)


def _left_out(
    inverse_factor: Floats, alphas: Floats, together: NDArray[np.bool_]
) -> tuple[Floats, Floats, Floats]:
    """Return each error's miss and its variance, when its whole sample is left out.

    The third array adds up, over a sample, to the log determinant of its errors' precision.
    """
    if together.sum() == len(together):
        precisions = np.einsum("ij,ij->j", inverse_factor, inverse_factor)
        return alphas / precisions, 1 / precisions, np.log(precisions)
    factor, inverse = _cholesky_and_inverse(inverse_factor.T @ inverse_factor * together)
    variances = np.einsum("ij,ij->j", inverse, inverse)
    return inverse @ alphas @ inverse, variances, 2 * np.log(factor.diagonal())


def _cholesky_and_inverse(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the lower Cholesky factor, and that factor's inverse."""
    factor = lapack.dpotrf(matrix, lower=True)[0]
    return factor, lapack.dtrtri(factor, lower=True)[0]


def _draws(prior: Prior) -> tuple[dict[str, Floats], Floats]:
    """Return the variances of the terms and of the noise, spread evenly and always the same."""
    noise, *shares = stats.qmc.Sobol(1 + len(prior), seed=0).random(_DRAWS).T
    variances = {
        name: (low * (high / low) ** share) ** 2
        for (name, (low, high)), share in zip(prior.items(), shares, strict=True)
    }
    return variances, np.exp(2 * (_NOISE[0] + _NOISE[1] * special.stdtrit(4, noise)))


def _mixture(log_weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation over the draws."""
    weights = special.softmax(log_weights, axis=0)
    mean = np.sum(weights * means, axis=0)
    return mean, np.sqrt(np.sum(weights * (variances + (means - mean) ** 2), axis=0))
