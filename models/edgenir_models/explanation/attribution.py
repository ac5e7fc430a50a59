"""The techniques that rest on a model's slope at each wavelength."""

import numpy as np

from edgenir_devices.signals import Floats
from edgenir_models.explanation.study import DoesNotApplyError, Finding, Output, Study

THRESHOLD = 0.5  # of the largest coefficient
_FAIR_SHORTFALL, _WORST_SHORTFALL = 0.25, 0.7  # of the predictions' spread


def shap(study: Study, output: Output) -> Finding:
    """SHAP values must add up to a prediction's distance from the mean, which tests them."""
    position = study.position(output)
    values, answers = study.expected_gradients[position], study.answers[position]
    misses = values.sum(axis=1) - (answers - answers.mean())
    shortfall = np.sqrt(np.mean(misses**2)) / answers.std()
    note = (
        f"Expected gradients of {len(values)} spectra, each against all the others. Their values "
        f"add up to their predictions within {100 * shortfall:.1f} % of the predictions' spread."
    )
    stepwise = study.function.probed and not shortfall <= _FAIR_SHORTFALL
    if stepwise and np.isfinite(study.sampled_orders).all():
        values = study.sampled_orders[position]
        note = (
            f"The model moves in steps, so gradients cannot account for it. Instead, each pair of "
            f"{len(values)} spectra swapped its wavelengths one by one, in a random order."
        )
    elif not shortfall <= _WORST_SHORTFALL:
        raise DoesNotApplyError(
            "The model changes too abruptly between these spectra: the values miss the "
            f"predictions that they should add up to by {100 * shortfall:.0f} % of their spread. "
            "More --spectra may help."
        )
    if study.levelled is not study.rows:
        note += " Scatter that the model is blind to was removed first."
    return Finding(np.abs(values).mean(axis=0), note, values)


def saliency(study: Study, output: Output) -> Finding:
    sizes = np.abs(study.gradients[study.position(output)])
    return Finding(
        sizes.mean(axis=0), f"The size of the gradient, over {len(sizes)} spectra.", sizes
    )


def coefficients(study: Study, output: Output) -> Finding:
    if output.target.screen:
        raise DoesNotApplyError(
            "A screen's distance grows in every direction, so its slopes have no one sign."
        )
    if study.function.probed:  # its gradients are finite differences already
        slopes = study.gradients[study.position(output)]
        step = "Each input of its last stage was moved alone"
    else:
        slopes = study.differences[study.position(output)]
        step = f"Each wavelength was moved alone, by about {np.median(study.steps):.2g}"
    mean = slopes.mean(axis=0)
    return Finding(
        mean,
        f"{step}, in {len(slopes)} spectra. {above_threshold(mean).sum()} of {len(mean)} "
        f"wavelengths reach {100 * THRESHOLD:.0f} % of the largest coefficient.",
    )


def above_threshold(curve: Floats) -> np.ndarray:
    return np.asarray(np.abs(curve) > THRESHOLD * np.abs(curve).max())
