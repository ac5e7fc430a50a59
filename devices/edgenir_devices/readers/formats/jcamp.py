"""JCAMP-DX files, with one block, a LINK of blocks, or blocks placed end to end."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from edgenir_devices.axes import MAX_POINTS
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import plain_name
from edgenir_devices.readers.formats.jcamp_values import ordinates, plain_numbers
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.text import decode
from edgenir_devices.readers.words import settle_scale, signal_in, unit_in
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Spectra

MAX_VALUES = 20_000_000
_Block: TypeAlias = dict[str, list[str]]  # the lines under each label

_TOLERANCE = 0.05  # of a stated value, as a share of the largest in the spectrum
# (name, value, unit), where Foss writes <name>,value,<unit> and some write a decimal comma.
_CONCENTRATION = (
    r"(?P<name><[^<>]*>|[^<>].*?) ?, ?(?P<value>[<>]?[-+]?\d+,\d+|[^,]*?) ?, ?"
    r"(?P<unit><[^<>]*>|[^,]*)"
)


class _Scan(NamedTuple):
    axis: Floats
    values: Floats
    title: str
    unit: str | None
    signal: str
    concentrations: dict[str, str]  # by a header such as "Protein (%)"
    flaws: list[str]


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("JCAMP-DX file"):
        text = decode(content, source.encoding)
        blocks = [
            block
            for block in _blocks(text, source.name)
            if "xydata" in block or "xypoints" in block
        ]
        if sum(abs(_number(block, "npoints")) for block in blocks) > MAX_VALUES:
            raise InputError(
                f"It states over {MAX_VALUES:,} values. Split it, or export it as CSV."
            )
        scans = [_scan(block, source) for block in blocks]
    if not scans:
        raise InputError("It holds no XYDATA or XYPOINTS spectrum. Export the spectrum itself.")
    scans = _without_raw_channels(scans, source.name)
    for flaw in dict.fromkeys(flaw for scan in scans for flaw in scan.flaws):
        log.warning(f"{source.name}: {flaw}")
    columns = _columns(scans)
    names = source.sample_names(len(scans))
    if len(scans) > 1:
        names = [scan.title or name for scan, name in zip(scans, names, strict=True)]
    done = 0
    for _, group in groupby(scans, lambda scan: (scan.axis.tobytes(), scan.unit, scan.signal)):
        alike = list(group)
        yield source.spectra(
            alike[0].axis,
            np.array([scan.values for scan in alike]),
            alike[0].unit,
            alike[0].signal,
            samples=names[done : done + len(alike)],
            columns={name: cells[done : done + len(alike)] for name, cells in columns.items()},
            meta={"format": "jcamp-dx", "title": scans[0].title if len(scans) == 1 else ""},
        )
        done += len(alike)


def _without_raw_channels(scans: list[_Scan], name: str) -> list[_Scan]:
    """Büchi and Ocean store the lamp's and the dark counts beside the samples' spectra."""

    def is_raw(scan: _Scan) -> bool:
        return scan.signal == "counts" or scan.title.endswith(
            (": DARK SPECTRUM", ": REFERENCE SPECTRUM")
        )

    samples = [scan for scan in scans if not is_raw(scan)]
    if len(samples) == len(scans) or all(
        settle_scale(scan.signal, scan.values) == UNKNOWN for scan in samples
    ):
        return scans
    log.warning(
        f"{name}: left out {len(scans) - len(samples)} of its blocks, which hold raw counts."
    )
    return samples


def _columns(scans: Sequence[_Scan]) -> dict[str, list[str]]:
    headers = dict.fromkeys(header for scan in scans for header in scan.concentrations)
    if len(headers) * len(scans) > MAX_VALUES:
        raise InputError("It names too many constituents. Split it, or export it as CSV.")
    return {header: [scan.concentrations.get(header, "") for scan in scans] for header in headers}


def _blocks(text: str, name: str) -> Iterator[_Block]:
    unfinished: list[_Block] = []
    lines: list[str] = []
    label = ""
    for commented in text.replace("\r", "\n").split("\n"):
        line = commented.partition("$$")[0].strip(" \t\x1a\ufeff")
        if not line.startswith("##"):
            lines += [line] if line else []
            continue
        written, equals, value = line.partition("=")
        label = written if written.startswith(("##$", "##.")) else plain_name(written)
        if not equals and label != "end":
            raise ValueError(f"the label {line[:40]!r} has no value")
        lines = [value.strip()]
        if label == "title":
            unfinished.append({})
        if not unfinished:
            if label in ("xydata", "xypoints"):
                raise ValueError("a block has no ##TITLE")
        elif label == "end":
            yield unfinished.pop()
        elif label in ("xydata", "xypoints") and label in unfinished[-1]:
            raise ValueError("a block has two data tables")
        else:
            unfinished[-1][label] = lines
    # A LINK that was trimmed by hand, after a whole block, may have lost its own ##END.
    is_link = [_text(block, "datatype").upper() == "LINK" for block in unfinished]
    if unfinished and not (label == "end" and all(is_link)):
        raise ValueError("a block has no ##END")
    if unfinished:
        log.warning(f"{name}: the closing ##END is missing, so later blocks may have been lost.")


def _text(block: _Block, label: str) -> str:
    return block.get(label, [""])[0]


def _number(block: _Block, label: str, default: float | None = None) -> float:
    if text := _text(block, label):
        return float(text.replace(",", "."))
    if default is None:
        raise ValueError(f"a block has no ##{label.upper()}")
    return default


def _scan(block: _Block, source: Source) -> _Scan:
    flaws: list[str] = []
    axis, stored = _points(block, flaws)
    values = stored * _number(block, "yfactor", 1)
    _check_scale(block, stored, values, flaws)
    x_units = _text(block, "xunits")
    unit = unit_in(x_units)
    if not (unit or source.axis_unit or re.match("(?i)$|arbitrary|wavelength", x_units)):
        raise InputError(f"Its axis is in {x_units!r}. If that is wrong, give --axis-unit.")
    raman = "raman" in _text(block, "datatype").lower()
    signal = "raman" if raman else signal_in(_text(block, "yunits"))
    concentrations = _concentrations(block, flaws)
    return _Scan(axis, values, _text(block, "title"), unit, signal, concentrations, flaws)


def _check_scale(block: _Block, stored: Floats, values: Floats, flaws: list[str]) -> None:
    """Note a wrong ##FIRSTY, or refuse the block if something else also doubts its scale."""
    first = _number(block, "firsty", values[0])
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    tolerance = _TOLERANCE * max(-low, high)
    if not abs(values[0] - first) > tolerance or first in (0, stored[0]):
        return
    stated = sorted((_number(block, "miny", low), _number(block, "maxy", high)))
    lost_factor = "yfactor" not in block and (stored % 1 == 0).all()
    if lost_factor or not np.allclose(stated, (low, high), rtol=0, atol=tolerance):
        raise ValueError(f"its first value is {values[0]:g}, and ##FIRSTY is {first:g}")
    flaws.append("##FIRSTY is not the first value, and was ignored.")


def _concentrations(block: _Block, flaws: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    text = "\n".join(block.get("concentrations", []))
    for written in re.split(r"\n|(?<=\))[ ;,]{0,3}(?=\()", text):
        entry = " ".join(written.split()).rstrip(";")
        if plain_name(entry) in ("", "ncu"):
            continue
        entry = entry[1:-1].strip() if entry[0] + entry[-1] == "()" else entry
        if len(entry) > 300 or not (parts := re.fullmatch(_CONCENTRATION, entry)):
            flaws.append("left out ##CONCENTRATIONS that are not (name, value, unit).")
            continue
        name, unit = parts["name"].strip("<> "), parts["unit"].strip("<> ")
        header = f"{name} ({unit})" if unit and plain_name(unit) != "na" else name
        value = parts["value"].replace(",", ".").replace("?", "")
        if value and found.setdefault(header, value) != value:
            raise ValueError(f"a block has two concentrations of {name}")
    return found


def _points(block: _Block, flaws: list[str]) -> tuple[Floats, Floats]:
    count = int(_number(block, "npoints"))
    if not 2 <= count <= MAX_POINTS:
        raise InputError(f"A spectrum has 2 to {MAX_POINTS} points, and this has {count}.")
    form, *lines = block.get("xydata") or block["xypoints"]
    if any("," in _text(block, label) for label in ("firstx", "lastx", "firsty", "yfactor")):
        lines = [re.sub(r"(?<=\d),(?=\d)", ".", line) for line in lines]
    form = re.sub(r"[\s.]", "", form.upper())
    if form == "(X++(YY))":
        axis = np.linspace(_number(block, "firstx"), _number(block, "lastx"), count)
        numbers, is_checked = ordinates(lines, count)
        values = np.array(numbers)
        if not is_checked:
            flaws.append("the closing check value is wrong, and was ignored.")
    elif form in ("(XYXY)", "(XY)"):
        pairs = np.array([value for line in lines for value in plain_numbers(line)])
        axis, values = pairs[::2] * _number(block, "xfactor", 1), pairs[1::2]
    else:
        raise InputError(f"Its data have the form {form[:20]}. Export them as (X++(Y..Y)).")
    if not len(axis) == len(values) == count:
        raise ValueError(f"a block has {len(values)} values, and ##NPOINTS is {count}")
    return axis, values
