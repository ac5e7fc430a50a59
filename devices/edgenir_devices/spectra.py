"""Spectra on one axis: what readers and drivers give, and what models take."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgenir_devices.axes import checked_axis, describe_range
from edgenir_devices.errors import InputError
from edgenir_devices.signals import SIGNALS, UNKNOWN, Floats

_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class Reason(NamedTuple):
    """A stable name, and an operator's words with what to do next."""

    code: str
    text: str


class Spectra:
    """One or more spectra, with a row of `values` for each.

    `samples`, `instruments` and each of `columns` (a table's other cells, as text) have an entry
    for each row; an instrument is "" where it is not known. `meta` describes all the rows.
    `faults` marks rows that their source knows to be bad, which become `bad-scan`.
    `cautions`, such as a stale reference, leave the values standing but withhold the verdict.
    """

    def __init__(
        self,
        axis: ArrayLike,
        values: ArrayLike,
        axis_unit: str | None = None,
        signal: str = UNKNOWN,
        *,
        samples: Sequence[str] | None = None,
        instruments: Sequence[str] | None = None,
        columns: Mapping[str, Sequence[str]] = _EMPTY,
        meta: Mapping[str, Any] = _EMPTY,
        faults: Mapping[int, Reason] = _EMPTY,
        cautions: tuple[Reason, ...] = (),
    ) -> None:
        try:
            axis_content = np.asarray(axis, dtype=np.float64).tobytes()
            rows = np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The axis and the values must be numbers: {error}") from error
        self.axis, self.axis_unit = checked_axis(axis_content, axis_unit)
        self.values: Floats = rows[None] if rows.ndim == 1 else rows
        if self.values.shape[1:] != self.axis.shape:
            raise InputError(
                f"The axis has {len(self.axis)} points, but the values have shape {rows.shape}. "
                "Give one row for each spectrum."
            )
        if signal not in SIGNALS:
            raise InputError(f"The signal is one of {', '.join(SIGNALS)}; not {signal!r}.")
        for labels in (samples, instruments, *(columns[name] for name in columns)):
            if labels is not None and len(labels) != len(self.values):
                raise InputError(f"There are {len(labels)} labels for {len(self.values)} spectra.")
        self.signal = signal
        self.samples = None if samples is None else _texts(samples)
        self.instruments = None if instruments is None else _texts(instruments)
        self.columns: Mapping[str, Sequence[str]] = (
            {name: _texts(cells) for name, cells in columns.items()} if len(columns) else _EMPTY
        )
        self.meta = meta
        self.faults = faults
        self.cautions = cautions

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: int | slice | ArrayLike) -> "Spectra":
        """The rows at an index, a slice, a list of indices or a mask."""
        selector = rows if isinstance(rows, slice) else np.asarray(rows)
        kept: list[int] = np.atleast_1d(np.arange(len(self))[selector]).tolist()

        def pick(labels: Sequence[str]) -> list[str]:
            return [labels[row] for row in kept]

        return self.replace(
            values=self.values[kept],
            samples=None if self.samples is None else pick(self.samples),
            instruments=None if self.instruments is None else pick(self.instruments),
            columns={name: pick(cells) for name, cells in self.columns.items()},
            faults={new: self.faults[old] for new, old in enumerate(kept) if old in self.faults},
        )

    def __repr__(self) -> str:
        span = describe_range(self.axis, self.axis_unit)
        return f"<Spectra: {len(self)} x {len(self.axis)} points, {span}, {self.signal}>"

    def replace(self, **changes: Any) -> "Spectra":
        """A copy with some of the constructor's arguments changed."""
        return Spectra(**{**vars(self), **changes})


def _texts(cells: Sequence[Any]) -> Sequence[str]:
    """Callers also pass numbers, arrays and pandas columns, whose index is not a position."""
    if isinstance(cells, list | tuple) and cells and isinstance(cells[0], str):
        return cells
    return ["" if cell is None else str(cell) for cell in cells]


def stack(scans: Sequence[Spectra]) -> Spectra:
    """Repeat scans from one instrument as one Spectra, with the first one's `meta`."""
    first = scans[0]
    if any(
        scan.signal != first.signal or not np.array_equal(scan.axis, first.axis) for scan in scans
    ):
        raise InputError("The instrument's range or signal changed between repeat scans.")
    rows = [(scan, row) for scan in scans for row in range(len(scan))]
    return first.replace(
        values=np.concatenate([scan.values for scan in scans]),
        samples=[scan.samples[row] if scan.samples else "" for scan, row in rows],
        instruments=[scan.instruments[row] if scan.instruments else "" for scan, row in rows],
        columns={},
        faults={at: scan.faults[row] for at, (scan, row) in enumerate(rows) if row in scan.faults},
        cautions=tuple(dict.fromkeys(reason for scan in scans for reason in scan.cautions)),
    )
