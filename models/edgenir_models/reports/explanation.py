"""The report of `edgenir explain`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from edgenir.formatting.report import Block, Facts, Heading, Page, Plot, Section
from edgenir_devices.spectra import Spectra
from edgenir_models.explanation.bands import CAVEAT
from edgenir_models.explanation.explaining import Explained, Explanation
from edgenir_models.explanation.techniques import TITLES
from edgenir_models.reports import explanation_plots as plots

_MEANINGS = {
    "shap": "How far each wavelength moves a prediction away from the average one.",
    "coefficients": "How the output changes when one wavelength rises and all others stay.",
    "saliency": "How sensitive the output is to each wavelength, in either direction.",
    "grad-cam": "Where the network finds the features that raise the output.",
    "vip": "How much each wavelength adds to the PLS components that explain the target.",
}
_LEGEND = "The top bands are shaded, and the grey line is the mean spectrum."


def page(explanation: Explanation, files: Sequence[str] = ()) -> Page:
    model, spectra = explanation.model, explanation.spectra
    sections = [
        Section(each.output.name, list(_blocks(each, spectra))) for each in explanation.outputs
    ]
    advice: list[Block] = [
        CAVEAT,
        "Neighbouring wavelengths move together, and a model often uses one band only to cancel "
        "another's interference or the baseline. Trust most the bands on which techniques agree.",
        Facts([("model checksum", model.checksum)]),
    ]
    return Page(
        "Explanation",
        model.name,
        f"Which wavelengths the model's answers rest on, from {len(spectra)} spectra.",
        [*sections, Section("Reading this report", advice)],
        explanation.alarms,
        explanation.notes,
    )


def _blocks(explained: Explained, spectra: Spectra) -> Iterator[Block]:
    yield "The highest peaks come first. A band's share is of the importance of all wavelengths."
    yield _bands(explained, spectra.axis_unit)
    for technique, finding in explained.findings.items():
        yield Heading(TITLES[technique])
        yield f"{_MEANINGS[technique]} {finding.note}"
        yield from _plots(technique, explained, spectra)


def blocks(explanation: Explanation) -> Iterator[Block]:
    """Lay out what the command prints."""
    return (_bands(each, explanation.spectra.axis_unit) for each in explanation.outputs)


def _bands(explained: Explained, unit: str) -> Facts:
    rows = [
        (
            "" if rank else TITLES[name],
            f"{band.peak:5.0f} {unit}  {band.span:^11}  {100 * band.share:3.0f} %  "
            + band.chemistry,
        )
        for name, bands in explained.bands.items()
        for rank, band in enumerate(bands)
    ]
    rows += [(TITLES[name], f"Does not apply. {why}") for name, why in explained.skipped.items()]
    return Facts(rows, f"{explained.output.name}: peak, band, share and chemistry")


def _plots(technique: str, explained: Explained, spectra: Spectra) -> Iterator[Plot]:
    finding, unit = explained.findings[technique], explained.output.unit
    slope = f"{unit} per unit of signal"
    name = {"shap": f"Mean |SHAP| ({unit})", "coefficients": slope, "saliency": slope}

    def draw(axes: Axes) -> None:
        bands = explained.bands[technique]
        plots.curve(axes, spectra, finding.curve, bands, name.get(technique, TITLES[technique]))
        if technique == "coefficients":
            plots.mark_threshold(axes, spectra, finding.curve)
        elif technique == "vip":
            plots.mark_level(axes, 1)

    marks = {
        "coefficients": "Dots pass the dashed 50 % threshold. ",
        "vip": "The dashes are at 1. ",
    }
    yield _strip(
        draw, f"{TITLES[technique]} along the spectrum", marks.get(technique, "") + _LEGEND
    )
    if (detail := finding.detail) is None:
        return
    if technique == "shap":
        yield Plot(
            partial(plots.shap_bars, spectra=spectra, values=detail, unit=unit),
            "The ten weightiest wavelengths",
            "Their mean effect, whatever its direction.",
            left=1.0,
        )
        yield Plot(
            partial(plots.shap_beeswarm, spectra=spectra, values=detail, unit=unit),
            "Beeswarm",
            "A dot is a spectrum: red if its signal there is high, blue if it is low.",
            left=1.0,
        )
    elif technique == "grad-cam":
        yield _strip(
            partial(plots.heat_map, spectra=spectra, heat=detail, name="CWT scale, finest first"),
            "Grad-CAM over scale and position",
            "Yellow raises the output most. Fine scales are narrow bands, and coarse ones broad.",
        )
    elif not np.allclose(detail, detail[0]):  # a linear model's is the same for every spectrum
        yield _strip(
            partial(
                plots.heat_map, spectra=spectra, heat=detail, name="Spectrum, by rising answer"
            ),
            "Saliency of each spectrum",
            "Yellow is the most sensitive.",
        )


def _strip(draw: Callable[[Axes], object], title: str, caption: str) -> Plot:
    return Plot(draw, title, caption, wide=True, height=2.8)
