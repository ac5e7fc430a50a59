"""What every format's reader shares: the file in hand, and the making of its Spectra."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.readers.options import AnyPath, stated_points
from edgenir_devices.readers.words import file_stem, settle_scale
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Reason, Spectra

COPY_AGAIN = "Copy or export it again."
_LARGEST_VALUE = 1e12  # far above any detector's counts


class NotSpectraError(InputError):
    """A file that shows no sign of holding spectra, as opposed to a damaged one."""


class Source(NamedTuple):
    """A file's name, with what the user says about it. See `read` for the fields."""

    name: str
    axis_unit: str | None = None
    signal: str | None = None
    layout: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    axis: "AnyPath | ArrayLike | None" = None

    def stated_axis(self, count: int) -> Floats:
        """Return the user's axis for spectra of `count` points. Raises InputError without one."""
        if self.axis is None:
            raise InputError(
                f"It has no axis: its {count} channels are only numbered. Give their wavelengths "
                "or wavenumbers, like --axis 950:1650 for even steps, or --axis with a file that "
                "lists them."
            )
        points = stated_points(self.axis)
        if len(points) == 2:
            return np.linspace(points[0], points[1], count)
        if len(points) != count:
            raise InputError(f"--axis gives {len(points)} points, and the spectra have {count}.")
        return points

    def spectra(
        self,
        axis: Floats,
        values: Floats,
        unit: str | None,
        signal: str = UNKNOWN,
        *,
        meta: Mapping[str, Any],
        samples: Sequence[str] | None = None,
        instrument: str = "",
        instruments: Sequence[str] | None = None,
        columns: Mapping[str, Sequence[str]] | None = None,
        faults: Mapping[int, Reason] | None = None,
    ) -> Spectra:
        """Build Spectra from what the file states, under the user's options. `unit` may be "um"."""
        values = np.atleast_2d(values)
        if unit == "um" and not self.axis_unit:
            axis, unit = axis * 1000, "nm"
        return Spectra(
            axis,
            values,
            self.axis_unit or unit,
            self.signal or settle_scale(signal, values),
            samples=samples or self.sample_names(len(values)),
            instruments=instruments or ([instrument] * len(values) if instrument else None),
            columns=columns or {},
            meta={"file": self.name, **{key: item for key, item in meta.items() if item}},
            faults={**_impossible_values(values), **(faults or {})},
        )

    def sample_names(self, count: int) -> list[str]:
        if count == 1:
            return [file_stem(self.name)]
        return [self.row_name(row) for row in range(count)]

    def row_name(self, row: int) -> str:
        return f"{self.name}:{row + 1}"


def unreadable(cause: str) -> Reason:
    return Reason("unreadable", f"{cause} Correct the file, or export the scan again.")


def _impossible_values(values: Floats) -> dict[int, Reason]:
    if max(values.max(initial=0), -values.min(initial=0)) <= _LARGEST_VALUE:  # nearly every file
        return {}
    rows, points = np.divmod(np.flatnonzero(np.abs(values) > _LARGEST_VALUE), values.shape[1])
    return {
        int(row): unreadable(f"The spectrum holds {value:.3g}, which no instrument measures.")
        for row, value in zip(rows, values[rows, points], strict=True)
        if np.isfinite(value)
    }


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a parser raises into an InputError that calls the file damaged."""
    try:
        with np.errstate(all="ignore"):
            yield
    except EdgenirError:
        raise
    except Exception as error:
        raise InputError(f"This {kind} is cut or damaged ({error}). {COPY_AGAIN}") from error


@contextmanager
def on_disk(content: bytes) -> Iterator[str]:
    """Yield a temporary file of `content`, for a library that takes only a path."""
    from tempfile import mkstemp

    descriptor, path = mkstemp()
    try:
        with os.fdopen(descriptor, "wb") as file:  # closed first, for Windows
            file.write(content)
        yield path
    finally:
        Path(path).unlink()
