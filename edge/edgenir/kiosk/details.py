"""The numbers behind a result's pictures: its spectrum, the calibration's band, its scalogram."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from edgenir.inference import bands
from edgenir.inference.parts import strictest_part
from edgenir.model import Model
from edgenir.modelfile.manifest import Checks, Manifest
from edgenir.operators import Resample, Scalogram, Screen, Snv, run
from edgenir.operators.strided import to_whole_scalogram
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_BAND_SDS = 3
_AUTHENTIC_RMS = 2  # times the root mean square difference at the screen's limit
_MAX_POINTS = 400
_SCALES = 32


def details(
    scan: Spectra, model: Model | None, results: Sequence[dict[str, Any]] = ()
) -> dict[str, Any]:
    """Describe a scan as the model sees it, or as it came if there is no model that takes it.

    `spans` are the wavelengths that the reasons in its `results` name.
    """
    axis, unit, curve = scan.axis, scan.axis_unit, scan.values[0]
    codes = {reason["code"] for result in results for reason in result["reasons"]}
    band = image = None
    spans: list[bands.Span] = []
    is_authentic = False
    with np.errstate(all="ignore"):
        if model and not scan.faults and not (aligner := model.aligner_for(scan)).refusal:
            manifest = model.manifest
            aligned = aligner(scan.values)
            prepared = run(manifest.front, aligned)
            chain = next((h.chain for h in manifest.heads if isinstance(h.chain[-1], Screen)), ())
            is_unusual = bool(codes & {"unlike-calibration", "extreme"})
            if chain and isinstance(screen := chain[-1], Screen) and not is_unusual:
                curve, band = _from_authentic(screen, run(chain[:-1], prepared)[0])
                steps, is_authentic = (*manifest.front, *chain), True
                spans = bands.screen_spans(manifest, aligned[0]) if "atypical" in codes else []
            else:
                part = _part_to_show(manifest, aligned[0])
                steps = part.front
                curve, band = _over_band(part.checks, run(steps, aligned))
                if is_unusual:
                    spans = bands.outlier_spans(part, aligned[0], "unlike-calibration" in codes)
            resampling = [step for step in steps if isinstance(step, Resample)]
            axis, unit = run(resampling, manifest.input.axis[None])[0], manifest.input.axis_unit
            image = _own_scalogram(manifest, prepared)
        own = image is not None
        image = _mexican_hat(curve) if image is None else image
        levels = np.nan_to_num(100 * image / np.abs(image).max()).round()
    shown = np.argsort(axis)[:: -(-len(axis) // _MAX_POINTS)]
    if levels.shape[1] == len(axis):
        levels = levels[:, shown]
    return {
        "axis": axis[shown],
        "axis_unit": unit,
        "values": curve[shown],
        "band": None if band is None else band[:, shown],
        "band_is_authentic": is_authentic,
        "spans": spans,
        "scalogram": levels.astype(int),
        "scalogram_is_the_models": own,
    }


def _part_to_show(manifest: Manifest, row: Floats) -> Manifest:
    """Return the part of a joined model that objects most, which is the one its reasons name."""
    strictest = strictest_part(manifest, row)
    if strictest.checks.weights.any() or not manifest.checks.parts:
        return strictest
    first = manifest.checks.parts[0]  # no part objects, and the shared checks have no band
    front = (*manifest.front, *first.selection, *first.front)
    return manifest._replace(front=front, checks=first.checks)


def _over_band(checks: Checks, prepared: Floats) -> tuple[Floats, Floats]:
    """Return the spectrum, and the calibration's band from the outlier checks' PCA."""
    curve = (Snv()(prepared) if checks.snv else prepared)[0]
    seen = checks.weights > 0
    blind = checks.components[~seen]
    curve = curve - (blind @ (curve - checks.centre)) @ blind
    variance = (1 / checks.weights[seen]) @ checks.components[seen] ** 2
    reach = np.sqrt(_BAND_SDS**2 * variance + checks.q_limit / len(curve))
    return curve, np.array([checks.centre - reach, checks.centre + reach])


def _from_authentic(screen: Screen, curve: Floats) -> tuple[Floats, Floats]:
    """Return the difference from the nearest authentic spectrum, and the band that Q allows it.

    The spectrum itself would hide an adulterant inside the product's natural variation.
    """
    scores = screen.components @ (curve - screen.centre)
    allowed = scores / np.maximum(np.sqrt(scores**2 @ screen.score_weights), 1)
    reach = np.full(len(curve), _AUTHENTIC_RMS / np.sqrt(screen.residual_weight * len(curve)))
    return curve - screen.centre - allowed @ screen.components, np.array([-reach, reach])


def _own_scalogram(manifest: Manifest, prepared: Floats) -> Floats | None:
    for head in manifest.heads:
        chain = to_whole_scalogram(head.chain)
        before = len(list(takewhile(lambda step: not isinstance(step, Scalogram), chain)))
        if before < len(chain):
            image: Floats = run(chain[: before + 1], prepared)[0]
            return image
    return None


def _mexican_hat(curve: Floats) -> Floats:
    """Return a scalogram to display, for a model that has no wavelet transform of its own."""
    points = len(curve)
    scales = np.geomspace(1, max(points / 16, 2), _SCALES)[:, None]
    squares = (np.arange(-(points // 2), points // 2 + 1) / scales) ** 2
    bank = (1 - squares) * np.exp(-squares / 2) / np.sqrt(scales)
    padded = np.pad(curve - curve.mean(), points, "reflect", reflect_type="odd")
    image: Floats = Scalogram(bank, 3 * points)(padded[None])[0, :, points:-points]
    return image
