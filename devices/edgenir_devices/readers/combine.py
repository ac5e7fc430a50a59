"""Many files' spectra as one Spectra."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from edgenir_devices.axes import convert_axis, describe_range
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column
from edgenir_devices.readers.notes import log
from edgenir_devices.resampling import Resampler
from edgenir_devices.signals import Floats, convert_signal, convertible
from edgenir_devices.spectra import Spectra

_MIN_SHARED = 0.5  # of each file's range
_ROUNDING = 0.02  # in steps: an axis that ends this little short still covers the end point


def combine(blocks: Sequence[Spectra]) -> Spectra:
    """Join blocks on the first one's axis and signal. Several files add a `file` column."""
    if not blocks:
        raise InputError("Name at least one file or folder.")
    first = blocks[0]
    if len(blocks) == 1:
        return first
    axis = shared_axis(blocks)
    starts = accumulate(map(len, blocks), initial=0)
    instruments = [name for block in blocks for name in block.instruments or [""] * len(block)]
    return Spectra(
        axis,
        np.concatenate([_values_like(first, axis, block) for block in blocks]),
        first.axis_unit,
        first.signal,
        samples=[name for block in blocks for name in block.samples or ()],
        instruments=instruments if any(instruments) else None,
        columns=_columns(blocks),
        meta={
            key: item
            for key, item in first.meta.items()
            if all(block.meta.get(key) == item for block in blocks)
        },
        faults={
            start + row: reason
            for start, block in zip(starts, blocks, strict=False)
            for row, reason in block.faults.items()
        },
        cautions=tuple(dict.fromkeys(reason for block in blocks for reason in block.cautions)),
    )


def shared_axis(blocks: Sequence[Spectra]) -> Floats:
    first = blocks[0]
    if all(block.axis is first.axis for block in blocks):
        return first.axis
    covered = np.ones(len(first.axis), dtype=bool)
    slack = _ROUNDING * np.abs(np.gradient(first.axis))
    for block in blocks:
        other = convert_axis(block.axis, block.axis_unit, first.axis_unit)
        covered &= (first.axis >= other.min() - slack) & (first.axis <= other.max() + slack)
        if covered.sum() < 2:
            raise _little_shared(block, "no range with the files before it")
    axis = first.axis[covered]
    for block in blocks:
        whole = np.ptp(convert_axis(block.axis, block.axis_unit, first.axis_unit))
        if np.ptp(axis) < _MIN_SHARED * whole:
            shared = describe_range(axis, first.axis_unit)
            raise _little_shared(block, f"only {shared} with the other files")
    if not covered.all():
        kept = describe_range(axis, first.axis_unit)
        log.warning("Kept %s, the range that all the files cover.", kept)
    return axis


def _little_shared(block: Spectra, what: str) -> InputError:
    return InputError(
        f"{block.meta['file']} covers {describe_range(block.axis, block.axis_unit)}, and shares "
        f"{what}. Read them separately."
    )


def _values_like(first: Spectra, axis: Floats, block: Spectra) -> Floats:
    if not convertible(block.signal, first.signal):
        raise InputError(
            f"The signal of {first.meta['file']} is {first.signal}, and that of "
            f"{block.meta['file']} is {block.signal}. If they are the same, give --signal."
        )
    values = convert_signal(block.values, block.signal, first.signal)
    if block.axis is axis or (
        block.axis_unit == first.axis_unit and np.array_equal(block.axis, axis)
    ):
        return values
    source = convert_axis(block.axis, block.axis_unit, "nm")
    return Resampler(source, convert_axis(axis, first.axis_unit, "nm"))(values)


def _columns(blocks: Sequence[Spectra]) -> dict[str, list[str]]:
    """Join the blocks' columns by header, in any case. A file without one leaves it empty."""
    columns: dict[str, list[str]] = {}
    rows = 0
    for block in blocks:
        others = [name for name in columns if name not in block.columns]
        for name, cells in block.columns.items():
            header = name if name in columns else find_column(others, name) or name
            if header in others:
                others.remove(header)
            if header not in columns:
                columns[header] = [""] * rows
            columns[header].extend(cells)
        rows += len(block)
        for cells in columns.values():
            cells.extend([""] * (rows - len(cells)))
    files = [block.meta["file"] for block in blocks for _ in range(len(block))]
    if len(set(files)) > 1 and not find_column(columns, "file"):
        columns["file"] = files
    return columns
