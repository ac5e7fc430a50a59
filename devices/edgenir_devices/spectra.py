"""Spectra on one axis: what readers and drivers give, and what models take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgenir_devices.axes import checked_axis, describe_range
from edgenir_devices.errors import InputError
from edgenir_devices.signals import SIGNALS, UNKNOWN, Floats
from edgenir_devices.spreadsheet import csv_cell


class Reason(NamedTuple):
    """A stable name, and an operator's words with what to do next."""

    code: str
    text: str


class Spectra:
    """One or more spectra on one axis, with what is known about each.

    Parameters
    ----------
    axis : array of shape (n_points,)
        Wavelengths or wavenumbers, in any order.
    values : array of shape (n_spectra, n_points) or (n_points,)
        NaN marks a missing value.
    axis_unit : {"nm", "cm-1"}, optional
        Needed only if the axis's range would suit both.
    signal : str, default "unknown"
        What the values are, such as "absorbance", "reflectance" or "reflectance-percent".
    samples : sequence of str, optional
        Each spectrum's sample. Repeat scans share a name.
    instruments : sequence of str, optional
        Each spectrum's instrument, or "" where it is not known.
    columns : mapping of str to sequence, optional
        A table's other columns, such as reference values. They are kept as text.
    meta : mapping, optional
        Facts about all the spectra, such as their file.
    faults : mapping of int to Reason, optional
        Rows that their source knows to be bad. A model refuses them as `bad-scan`.
    cautions : tuple of Reason, optional
        Doubts, such as a stale white reference. A model gives its values, but no verdict.

    Examples
    --------
    >>> values = [[0.31, 0.35, 0.33], [0.42, 0.47, 0.44]]
    >>> spectra = Spectra([900, 950, 1000], values, signal="absorbance", samples=["A", "B"])
    >>> spectra
    <Spectra: 2 x 3 points, 900 to 1000 nm, absorbance>
    >>> print(spectra[1].to_csv(), end="")
    sample_id,absorbance 900 nm,absorbance 950 nm,absorbance 1000 nm
    B,0.42,0.47,0.44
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
        columns: Mapping[str, Sequence[str]] = {},
        meta: Mapping[str, Any] = {},
        faults: Mapping[int, Reason] = {},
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
            {name: _texts(cells) for name, cells in columns.items()} if len(columns) else {}
        )
        self.meta = meta or {}
        self.faults = faults or {}
        self.cautions = cautions

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of spectra and of points."""
        return len(self.values), len(self.axis)

    def __getitem__(self, rows: Any) -> "Spectra":
        """Return the rows at an index, a slice, a list of indices or a mask."""
        kept = select_rows(rows, len(self))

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
        """Return a copy with some of the constructor's arguments changed."""
        return Spectra(**{**vars(self), **changes})

    def to_csv(self, path: str | PathLike[str] | None = None) -> str | None:
        """Write a table that `read` reads back the same, or return its text if there is no `path`.

        The headers carry the signal and the unit. A faulty row is written without its values.
        """
        if path is None:
            return "".join(self.csv_lines())
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            file.writelines(self.csv_lines())
        return None

    def csv_lines(self, quote: Callable[[str], str] = csv_cell) -> Iterator[str]:
        """Yield the lines of `to_csv`, one at a time. `quote` makes a cell of text safe."""
        import orjson

        labels = self._labels()
        signal = "" if self.signal == UNKNOWN else f"{self.signal} "
        points = [f"{signal}{point:.10g} {self.axis_unit}" for point in self.axis]
        yield ",".join([*map(quote, labels), *points]) + "\n"
        for row, cells in enumerate(zip(*labels.values(), strict=True)):
            # orjson writes the shortest exact digits, as repr does, in a tenth of the time.
            values = orjson.dumps(self.values[row].tolist()).decode()[1:-1].replace("null", "nan")
            if row in self.faults:
                values = "," * (len(points) - 1)
            yield ",".join([*map(quote, cells), values]) + "\n"

    def to_frame(self) -> Any:
        """Return a pandas DataFrame: the names and other columns, then a column for each point.

        A column that holds only numbers becomes numeric, and a faulty row's values become NaN.
        `attrs` holds the axis's unit and the signal. This needs pandas.
        """
        pandas = import_module("pandas")  # which edgenir itself does not install

        labels = pandas.DataFrame(self._labels())
        for name, cells in self.columns.items():
            if cells != self.samples:
                with suppress(ValueError):
                    labels[name] = pandas.to_numeric(labels[name].replace("NA", ""))
        values = pandas.DataFrame(self.values, columns=self.axis, copy=True)
        values.iloc[list(self.faults)] = np.nan
        frame = pandas.concat([labels, values], axis=1)
        frame.attrs.update(axis_unit=self.axis_unit, signal=self.signal)
        return frame

    def _labels(self) -> dict[str, Sequence[str]]:
        labels = dict(self.columns)
        names = {"".join(filter(str.isalnum, name.lower())) for name in labels}
        if "sampleid" not in names:
            labels = {"sample_id": self.samples or [""] * len(self), **labels}
        if self.instruments and "instrument" not in names:
            labels["instrument"] = self.instruments
        return labels


def select_rows(rows: Any, count: int) -> list[int]:
    """Return the positions that an index chooses. scikit-learn writes `x[rows, ...]`."""
    if isinstance(rows, tuple) and len(rows) == 2 and isinstance(rows[1], slice | EllipsisType):
        if rows[1] not in (..., slice(None)):
            raise IndexError("Only whole rows can be chosen. Use `.values` for some of the points.")
        rows = rows[0]
    if not isinstance(rows, slice):
        rows = np.asarray(rows) if np.size(rows) else slice(0)
    kept: list[int] = np.atleast_1d(np.arange(count)[rows]).tolist()
    return kept


def _texts(cells: Sequence[Any]) -> Sequence[str]:
    """Return labels as text, from a list, an array or a pandas column."""
    if isinstance(cells, list | tuple) and cells and isinstance(cells[0], str):
        return cells
    return ["" if cell is None else str(cell) for cell in cells]


def stack(scans: Sequence[Spectra]) -> Spectra:
    """Join repeat scans from one instrument, and keep the first one's `meta`."""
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
