"""Names the wavelength bands that set a scan apart."""

from collections.abc import Sequence

import numpy as np

from edgenir.modelfile.manifest import Manifest
from edgenir.operators import Operator, Resample, Screen, Snv, run
from edgenir_devices.signals import Floats

_MAX_BANDS = 3
_BAND_EDGE = 0.3  # of the highest contribution
_SMOOTHING = 50  # over one part in this many of the axis


Span = tuple[float, float]


def describe_spans(manifest: Manifest, spans: Sequence[Span]) -> str:
    """Name the bands in a sentence that can follow another, or return "" if there are none."""
    names = ("-".join(dict.fromkeys(f"{end:.0f}" for end in span)) for span in spans)
    return f" It differs most at {', '.join(names)} {manifest.input.axis_unit}." if spans else ""


def outlier_spans(manifest: Manifest, row: Floats, by_residual: bool) -> list[Span]:
    """Return the bands that add most to an aligned scan's Q, or to its T²."""
    checks = manifest.checks
    chain = (*manifest.front, Snv()) if checks.snv else manifest.front
    weights = (0 * checks.weights, 1.0) if by_residual else (checks.weights, 0.0)
    return _bands(manifest, chain, row, checks.centre, checks.components, *weights)


def screen_spans(manifest: Manifest, row: Floats) -> list[Span]:
    """Return the bands that add most to an aligned scan's distance from authentic samples."""
    *chain, screen = next(head.chain for head in manifest.heads if head.chain[-1].kind == "screen")
    assert isinstance(screen, Screen)
    weights = screen.score_weights, screen.residual_weight
    return _bands(
        manifest, (*manifest.front, *chain), row, screen.centre, screen.components, *weights
    )


def _bands(
    manifest: Manifest,
    chain: Sequence[Operator],
    row: Floats,
    centre: Floats,
    components: Floats,
    score_weights: Floats,
    residual_weight: float,
) -> list[Span]:
    """Each point's contribution is a square, and together they make up the distance."""
    with np.errstate(all="ignore"):
        centred = run(chain, row[None])[0] - centre
        scores = components @ centred
        contributions = ((scores * np.sqrt(score_weights)) @ components) ** 2
        contributions += residual_weight * (centred - scores @ components) ** 2
    if not np.isfinite(contributions).all() or not contributions.any():
        return []
    axis = run([step for step in chain if isinstance(step, Resample)], manifest.input.axis[None])[0]
    ends = (axis[[first, last]].tolist() for first, last in _peaks(contributions))
    return [(min(pair), max(pair)) for pair in ends]


def _peaks(contributions: Floats) -> list[tuple[int, int]]:
    """The first and last point of each high stretch, the weightiest first."""
    smooth = np.convolve(contributions, np.ones(len(contributions) // _SMOOTHING | 1), "same")
    high = np.concatenate([[False], smooth >= _BAND_EDGE * smooth.max(), [False]])
    stretches: list[list[int]] = []
    for start, stop in np.flatnonzero(np.diff(high)).reshape(-1, 2).tolist():
        # A derivative turns one band into lobes, with a narrow gap at its very centre.
        if stretches and start - stretches[-1][1] <= stop - start:
            stretches[-1][1] = stop
        else:
            stretches.append([start, stop])
    stretches.sort(key=lambda stretch: -contributions[stretch[0] : stretch[1]].sum())
    return [(start, stop - 1) for start, stop in stretches[:_MAX_BANDS]]
