"""Regresses the old model's answers on the new instrument's scans, in many ways, and blends them.

Every candidate is linear in one design: a constant, the old model's answer after each
standardisation, and the scan's scores after each preprocessing. So a blend of them is linear too.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgenir.modelfile.manifest import Head
from edgenir.operators import Dense, Operator, run
from edgenir_converters.building.samples import Indices, sample_means
from edgenir_converters.folding import fold
from edgenir_converters.preprocessing import fit_steps, parse_steps, usual_savgol
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.methods.pls import component_path

_MAX_SCORES = 80
_MAX_COMPONENTS = 12
_PENALTIES = 10.0 ** np.arange(-1, -7, -0.5)  # of the scores' total variance
# A few left-out errors flatter whichever candidate was lucky, so each counts as this share of one.
_EVIDENCE = 0.2


class Basis(NamedTuple):
    """A preprocessing, the principal directions after it, and the scans' scores on them."""

    chain: tuple[Operator, ...]
    directions: Floats
    scores: Floats


class Blend(NamedTuple):
    """One target's regression.

    `left_out` holds its answers for pairs that had no part in the fit or the weights. `methods`
    holds each method's weight in the blend, and the left-out answers of that method alone.
    """

    coefficients: Floats
    left_out: Floats
    methods: dict[str, tuple[float, Floats]]


def bases_of(scans: Spectra) -> list[Basis]:
    """Return the usual preprocessings of these scans."""
    texts, bases = ["raw", "snv"], []
    if savgol := usual_savgol(len(scans.axis)):
        texts += [f"{savgol}:deriv=1", f"snv,{savgol}:deriv=1", f"{savgol}:deriv=2"]
    for text in texts:
        chain = tuple(fit_steps(parse_steps(text), scans))
        rows = run(chain, scans.values)
        directions = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:_MAX_SCORES]
        bases.append(Basis(chain, directions, rows @ directions.T))
    return bases


def blend(
    answers: Floats,
    standardised: Sequence[Floats],
    bases: Sequence[Basis],
    groups: Indices,
    folds: Sequence[tuple[Indices, Indices]],
) -> Blend:
    """Fit every candidate, and weigh each by the likelihood of its left-out errors."""
    design = np.column_stack([np.ones(len(answers)), *standardised, *(b.scores for b in bases)])

    def fitted(rows: Indices) -> tuple[np.ndarray, Floats]:
        found = list(_candidates(design[rows], answers[rows], len(standardised), len(bases)))
        names = np.array([name for name, each in found for _ in each.T])
        return names, np.hstack([each for _, each in found])

    names, coefficients = fitted(np.arange(len(answers)))
    outputs = np.empty((len(answers), len(names)))
    for fit, held_out in folds:
        outputs[held_out] = design[held_out] @ fitted(fit)[1]
    squares = sample_means((outputs - answers[:, None]) ** 2, groups)
    _, method, sizes = np.unique(names, return_inverse=True, return_counts=True)
    priors = 1 / sizes[method]  # each method starts equal, however many settings it has
    totals = squares.sum(axis=0)

    def weights(losses: Floats, among: np.ndarray | slice = slice(None)) -> Floats:
        losses = np.maximum(losses[..., among], np.finfo(float).tiny)
        ratios = losses.min(axis=-1, keepdims=True) / losses
        found: Floats = priors[among] * ratios ** (_EVIDENCE * len(squares) / 2)
        found /= found.sum(axis=-1, keepdims=True)
        return found

    def left_out(among: np.ndarray | slice = slice(None)) -> Floats:
        found: Floats = np.sum(weights(totals - squares, among)[groups] * outputs[:, among], axis=1)
        return found

    final = weights(totals)
    methods = {
        name: (float(final[names == name].sum()), left_out(names == name))
        for name in dict.fromkeys(names.tolist())
    }
    return Blend(coefficients @ final, left_out(), methods)


def heads_of(
    blends: Sequence[Blend],
    standardised: Sequence[Sequence[Head]],
    bases: Sequence[Basis],
    example: Floats,
) -> list[Head]:
    """Return the blends as heads, with a column for each. `example` is one scan."""
    coefficients = np.column_stack([each.coefficients for each in blends])
    heads, columns = [], tuple(range(len(blends)))
    constant, slopes, on_scores = np.split(coefficients, [1, 1 + len(standardised)])
    for slope, old_heads in zip(slopes, standardised, strict=True):
        for head in old_heads:
            scaling = Dense(np.diag(slope[list(head.columns)]), np.zeros(len(head.columns)))
            heads.append(head._replace(chain=(*head.chain, scaling)))
    # Folded, each is a matrix product with or without SNV before it, and those of a kind add up.
    sums: dict[int, Head] = {}
    offset = constant[0] / len(bases)
    for basis, own in zip(bases, np.split(on_scores, len(bases)), strict=True):
        *front, dense = fold((*basis.chain, Dense(basis.directions.T @ own, offset)), example)
        assert isinstance(dense, Dense)
        if len(front) in sums and isinstance(earlier := sums[len(front)].chain[-1], Dense):
            dense = Dense(dense.matrix + earlier.matrix, dense.offset + earlier.offset)
        sums[len(front)] = Head((*front, dense), columns)
    return [*heads, *sums.values()]


def _candidates(
    design: Floats, answers: Floats, standardised: int, bases: int
) -> Iterator[tuple[str, Floats]]:
    """Yield each method's name and coefficients, with a column for each of its settings."""
    means, unit = design.mean(axis=0), np.eye(design.shape[1])
    centred, kept = design - means, unit[1 : 1 + standardised, :, None]

    def with_constant(coefficients: Floats) -> Floats:
        return np.vstack([answers.mean() - means @ coefficients, coefficients[1:]])

    for each in kept:
        # A mean of the other pairs falls as the left-out one rises. A negative slope would read
        # the answer from that, even from scans that show nothing.
        slope = np.linalg.lstsq(centred @ each, answers, rcond=None)[0].clip(min=0)
        yield "bias", with_constant(each)
        yield "slope and bias", with_constant(each * slope)
    for columns in np.split(np.arange(1 + standardised, len(unit)), bases):
        scores = centred[:, columns]
        variances, directions = np.linalg.eigh(scores.T @ scores)
        shrunk = variances[:, None] + _PENALTIES * variances.sum() + np.finfo(float).tiny
        placed, rotated = unit[:, columns] @ directions, (scores @ directions).T
        yield "ridge regression", with_constant(placed @ (rotated @ answers[:, None] / shrunk))
        path = component_path(scores, answers, _MAX_COMPONENTS)
        yield "PLS", with_constant(unit[:, columns] @ path.matrix)
        for each in kept:
            ridge = placed @ (rotated @ (answers[:, None] - centred @ each) / shrunk)
            yield "ridge regression on the residual", with_constant(each + ridge)
