"""One look for every plot, and its way into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgenir.formatting.report import Plot
from edgenir.formatting.text import printable
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

BLUE, ORANGE, GREY, INK = "#14608f", "#d1600a", "#8a96a1", "#1c2630"

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a $
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}
_WIDTH = 9.6  # inches, for the page's whole width
_LONGEST_LABEL = 40
_MAX_VECTOR_DOTS = 1500


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        matplotlib.rcdefaults()  # whatever the user's matplotlibrc says
        matplotlib.rcParams.update(_STYLE)
        yield


def draw(plot: Plot) -> Figure:
    """Draw a plot with fixed margins, which take half the time of a fitted layout."""
    width, height = _WIDTH if plot.wide else _WIDTH / 2, plot.height
    with _styled():
        figure = Figure((width, height))
        figure.subplots_adjust(plot.left / width, 0.5 / height, 1 - 0.25 / width, 1 - 0.25 / height)
        plot.draw(figure.add_subplot())
    return figure


def data_uri(plot: Plot) -> str:
    svg = io.BytesIO()
    with _styled():
        draw(plot).savefig(svg, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Make a user's text fit for a plot, as XML takes no control characters."""
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def dots(axes: Axes, across: Floats, up: Floats, colour: str = BLUE) -> None:
    crowd = len(across) > _MAX_VECTOR_DOTS
    size, alpha = (2, 0.3) if crowd else (4.5, 0.6)
    axes.plot(across, up, "o", color=colour, markersize=size, alpha=alpha, mew=0, rasterized=crowd)


def unit_text(axis_unit: str) -> str:
    return "cm⁻¹" if axis_unit == "cm-1" else axis_unit


def spectral_axis(axes: Axes, spectra: Spectra) -> None:
    """Wavelengths rise to the right, so wavenumbers fall."""
    ends = float(spectra.axis.min()), float(spectra.axis.max())
    in_nm = spectra.axis_unit == "nm"
    axes.set_xlim(*(ends if in_nm else ends[::-1]))
    axes.set_xlabel(f"{'Wavelength' if in_nm else 'Wavenumber'} ({unit_text(spectra.axis_unit)})")
