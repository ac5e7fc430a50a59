"""What the words in headers and file names say about axes, signals and samples."""

import re
from pathlib import PurePath

import numpy as np

from edgenir_devices.signals import UNKNOWN, Floats

TIMESTAMP = r"_\d{8}_\d{6}"  # as the NIRscan and InnoSpectra programs end a file's name

# Patterns are compiled on first use, since most files need few of them.
_UNITS = {
    "nm": r"(?<![a-z])nm(?![a-z])|nanomet",
    "cm-1": r"cm[\^ ({]*[-−⁻]\^?[1¹]|1/cm",  # noqa: RUF001
    "um": r"(?<![a-z])[uµμ]m(?![a-z])|micromet|micron(?!ir)",
}
_AXIS_NAME = (
    r"\W*(x.?axis|axis\b|wave.?(len|num)|wellen|longueur|longitud de|comprimento de|lambda|λ"
    r"|(x|wl|wn|wvl|wave|nm|nanometers|cm.{1,3}1|1/cm)\s*($|[()\[\]_]))"
)
_SIGNALS = {
    "absorbance": r"absorban|(?<![a-z])abs(?![a-z])|log(10)?\W*1/[rt]",
    "reflectance": r"reflect[ai]|(?<![a-z])refl(ect)?(?![a-z])|%\s?r\b|\br\s?\(?%",
    "transmittance": r"transmi[ts]|%\s?t\b|\bt\s?\(?%",
    "kubelka-munk": r"kubelka",
    "raman": r"raman",
    "counts": r"(?<![a-z])counts|intensity|single.beam|sample.signal",
}
_ANY_SIGNAL = r"abs|log|refl|transmi|%|kubelka|raman|counts|intensity|beam|signal"  # a quick sieve
_PERCENT_FROM = 1.5
_PERCENT_UP_TO = 1000


def unit_in(text: str) -> str | None:
    """Return the axis unit that a label states: "nm", "cm-1", "um" or None."""
    text = text.lower().strip()
    if not text:
        return None
    found = [unit for unit, pattern in _UNITS.items() if re.search(pattern, text)]
    if not found and re.search(r"wave.?number", text):
        return "cm-1"
    return found[0] if len(found) == 1 else None


def names_axis(text: str) -> bool:
    return re.match(_AXIS_NAME, text.lower()) is not None


def signal_in(text: str) -> str:
    """Return the signal that a label states, if it states just one."""
    text = text.lower().strip()
    if not text or not re.search(_ANY_SIGNAL, text):
        return UNKNOWN
    found = [signal for signal, pattern in _SIGNALS.items() if re.search(pattern, text)]
    if found[1:] == ["counts"]:  # as in "Raman intensity"
        found.pop()
    # Both are converted alike. Without the percent sign, Foss puts this label on log(1/R).
    percent = "%" in text or "percent" in text
    if percent and found == ["reflectance", "transmittance"]:
        found.pop()
    if len(found) != 1 or re.search(r"deriv|(?<![a-z])(snv|msc)(?![a-z])", text):
        return UNKNOWN
    if percent and found[0] in ("reflectance", "transmittance"):
        return f"{found[0]}-percent"
    return found[0]


def settle_scale(signal: str, values: Floats) -> str:
    """Correct a stated reflectance or transmittance whose values are percentages or counts."""
    if not signal.startswith(("reflectance", "transmittance")):
        return signal
    finite = np.sort(values[np.isfinite(values)])
    upper_quartile = finite[len(finite) * 3 // 4] if len(finite) else 0
    if upper_quartile > _PERCENT_UP_TO:
        return UNKNOWN
    if upper_quartile > _PERCENT_FROM:
        return signal.removesuffix("-percent") + "-percent"
    return signal


def file_stem(name: str) -> str:
    return PurePath(name.removesuffix(".gz")).stem


def instrument_name(model: object, serial: object) -> str:
    return " ".join(str(part).strip() for part in (model, serial) if part)
