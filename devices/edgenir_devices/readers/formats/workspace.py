"""Finds the spectra, their axis and their reference values among a MATLAB or R file's variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import NotSpectraError, Source
from edgenir_devices.readers.tables.header import axis_in_row, channels_in_row
from edgenir_devices.readers.words import names_axis, signal_in, unit_in
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

MAX_VARIABLES = 20_000
_MAX_AXES = 500
_MIN_POINTS = 8
_MAX_REFERENCE_COLUMNS = 50  # a wider matrix is not a table of reference values
_MIN_WAVELENGTH = 100  # smaller numbers count channels or samples
_AXIS_NAMES = r"(?i).*(wave|lambda|freq|axis|varlabels)|(w|wl[ns]?|wv|wav|bands?)\d?$"
_SAMPLE_NAMES = (*SAMPLE_NAMES, "sample_ids", "sample_names", "ids", "names", "objlabels")
_SAVE_PLAIN = "Save MATLAB's tables as matrices, and its strings as cell arrays of char."


class Variable(NamedTuple):
    """A matrix of numbers or text. A vector is one column, and an unread object is empty."""

    path: tuple[str, ...]  # through the structs, lists and data frames that hold it
    values: NDArray[Any]
    row_names: Sequence[str] = ()
    column_names: Sequence[str] = ()
    axis: Floats | None = None
    axis_name: str = ""
    axis_is_from_names: bool = False  # which may also be sample numbers
    excluded: Sequence[int] = ()  # rows

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def width(self) -> int:
        return int(self.values.shape[1])


def as_variables(path: tuple[str, ...], array: Any, **labels: Any) -> Iterator[Variable]:
    """Yield an array as a Variable, if it is a vector or a matrix of real numbers or text."""
    if array.ndim > 2 or not array.size or array.dtype.kind not in "biufUO":
        return
    if array.dtype.kind in "biuf":
        # A float32 vector goes through text, so that its 11.41 does not become 11.40999985.
        short = array.dtype == np.float32 and min(np.atleast_2d(array).shape) < _MIN_POINTS
        array = np.ma.filled((array.astype(str) if short else array).astype(float), np.nan)
    else:
        array = np.char.strip(np.where(array == None, "", array).astype(str))  # noqa: E711
    is_vector = array.ndim < 2 or (len(array) == 1 and not labels)
    yield Variable(path, array.reshape(-1, 1) if is_vector else array, **labels)


def find_spectra(source: Source, variables: Sequence[Variable], file_format: str) -> Spectra:
    """Return the matrix that the user names, or else the largest that has an axis."""
    if len(variables) > MAX_VARIABLES:
        raise InputError(
            f"It holds over {MAX_VARIABLES:,} variables. Save the spectra as a matrix."
        )
    variables = _join_points([part for whole in variables for part in _split_points(whole)])
    axes = [axis for axis in map(_as_axis, variables) if axis]
    if len(axes) > _MAX_AXES:
        raise InputError(f"It holds over {_MAX_AXES} axes. Save the spectra as one matrix.")
    named_axes = {axis.path for axis in axes if _is_axis_name(axis.path[-1])}
    variables = [variable for variable in variables if variable.path not in named_axes]
    chosen, *others = _candidates(source, variables, axes)
    assert chosen.axis is not None
    if others:
        log.warning(f"{source.name}: read {chosen.name}. --sheet chooses among {_listed(others)}.")
    spectral = {chosen.path} | {
        v.path
        for v in variables
        if v.width > _MAX_REFERENCE_COLUMNS or v.values.shape == chosen.values.shape
    }
    spectral |= {matrix.path for matrix in others}
    taken = {path[:-1] for path in spectral} - {()} | spectral
    columns, row_names = _columns(chosen, [v for v in variables if v.path not in spectral], taken)
    if unread := [variable.name for variable in variables if not variable.values.size]:
        log.warning(f"{source.name}: left out {', '.join(unread[:5])}. {_SAVE_PLAIN}")
    key = find_column(columns, *_SAMPLE_NAMES)
    spectra = source.spectra(
        chosen.axis,
        chosen.values,
        unit_in(chosen.axis_name),
        signal_in(chosen.path[-1].replace("_", " ")),
        samples=columns.pop(key) if key else row_names,
        columns=columns,
        meta={"format": file_format, "variable": chosen.name},
    )
    if not chosen.excluded:
        return spectra
    log.warning(
        f"{source.name}: left out the {len(chosen.excluded)} rows that {chosen.name} excludes."
    )
    return spectra[np.delete(np.arange(len(spectra)), chosen.excluded)]


def _candidates(
    source: Source, variables: Sequence[Variable], axes: Sequence[Variable]
) -> list[Variable]:
    """Return the variables that hold spectra, each with its axis, the largest first."""
    axis_paths = {axis.path for axis in axes}
    arrays = [
        variable
        for variable in variables
        if variable.is_numeric
        and max(variable.values.shape) >= _MIN_POINTS
        and variable.path not in axis_paths
    ]
    if wanted := str(source.sheet or ""):
        named = [v for v in arrays if wanted.lower() in (v.name.lower(), v.path[-1].lower())]
        named = named or [v for v in arrays if v.path[0].lower() == wanted.lower()]
        if not named:
            raise InputError(f"It has no matrix {wanted!r}. It holds {_listed(arrays)}.")
        arrays = named
    # A vector is a spectrum only where no matrix is.
    arrays = [variable for variable in arrays if variable.width > 1] or arrays
    if source.axis is not None and arrays:
        array = max(arrays, key=lambda array: array.values.size)
        alike = [other for other in arrays if other.values.shape == array.values.shape]
        found = [_with_stated_axis(array, source) for array in alike]
    else:
        found = [spectra for array in arrays if (spectra := _with_axis(array, axes))]
    if len(found) > 1 and arrays[0].width == 1:
        raise InputError(
            f"Each of {_listed(found)} could be the spectrum. Choose one with --sheet, or save "
            "them as one matrix."
        )
    if found:
        return sorted(found, key=lambda spectra: -spectra.values.size)
    if arrays:
        raise InputError(
            f"It holds {_listed(arrays)}, but no wavelengths that fit. Give them with --axis, "
            "and add --layout columns if each column is a spectrum."
        )
    has_objects = any(not variable.values.size for variable in variables)
    raise NotSpectraError(f"It holds no matrix of spectra. {_SAVE_PLAIN * has_objects}".strip())


def _listed(variables: Sequence[Variable]) -> str:
    shown = [f"{v.name} ({len(v.values)} x {v.width})" for v in variables[:12]]
    return ", ".join(shown + ["..."] * (len(variables) > 12)) or "none"


def _with_stated_axis(array: Variable, source: Source) -> Variable:
    if array.width == 1 or source.layout == "columns":
        array = _transposed(array)
    return array._replace(axis=source.stated_axis(array.width), axis_name="")


def _transposed(array: Variable) -> Variable:
    return Variable(array.path, array.values.T, row_names=array.column_names)


def _with_axis(array: Variable, axes: Sequence[Variable]) -> Variable | None:
    """Return an array with a spectrum in each row, if an axis fits it."""
    if array.axis is not None and not array.axis_is_from_names:
        fits = len(array.axis) == array.width and _is_axis(array.axis, array.axis_name)
        return array if fits else None
    # Only a vector that is named as an axis may say that the spectra are in columns.
    named = [axis for axis in axes if _is_axis_name(axis.path[-1])]
    fitting = [axis for axis in named if len(axis.values) in array.values.shape]
    if not fitting and array.axis is not None:
        return array
    fitting = fitting or [axis for axis in axes if len(axis.values) == array.width]
    fitting = [axis for axis in fitting if axis.path[:-1] == array.path[:-1]] or fitting
    if not fitting:
        return None
    # The same axis in nm and in cm-1 is no doubt.
    axis, points = fitting[0], fitting[0].values[:, 0]
    for other in fitting[1:]:
        if len(other.values) != len(points) or not any(
            np.allclose(other.values[:, 0], same, rtol=1e-3) for same in (points, 1e7 / points)
        ):
            raise InputError(
                f"Both {axis.name} and {other.name} could be the axis of {array.name}. "
                "Give it with --axis, or save only one."
            )
    if len(array.values) == array.width and array.axis is None:
        raise InputError(
            f"{array.name} is square, so its spectra could be in rows or in columns. "
            "Give --axis, and add --layout columns if each column is a spectrum."
        )
    if len(points) != array.width:
        array = _transposed(array)
    return array._replace(axis=points, axis_name=axis.axis_name)


def _is_axis_name(name: str) -> bool:
    return names_axis(name) or re.match(_AXIS_NAMES, name) is not None


def _as_axis(variable: Variable) -> Variable | None:
    """Return a vector as an axis, if its name or its even steps say that it is one."""
    if variable.width != 1 or len(variable.values) < _MIN_POINTS:
        return None
    name, points = variable.path[-1], variable.values[:, 0]
    is_named = _is_axis_name(name)
    if not variable.is_numeric:
        run = axis_in_row(points.tolist()) if is_named else None
        if run is None or len(run.axis) != len(points):
            return None
        name, points = f"{name} {run.words}", run.axis
    if not _is_axis(points, name):
        return None
    steps = np.abs(np.diff(points))
    if not is_named and (steps.max() > 3 * steps.min() or np.median(steps) == 1):
        return None
    return Variable(variable.path, points[:, None], axis_name=name)


def _is_axis(points: Floats, name: str) -> bool:
    """Return whether points are distinct and run one way, but for overlapping detectors."""
    in_range = points.min() >= _MIN_WAVELENGTH or unit_in(name) == "um"
    is_distinct = len(np.unique(points)) > 0.8 * len(points)
    return bool(in_range and is_distinct and abs(np.sign(np.diff(points)).mean()) > 0.8)


def _split_points(matrix: Variable) -> list[Variable]:
    """Part the columns that are named by wavelengths or channel numbers from the others."""
    names = list(matrix.column_names)
    if matrix.axis is not None or not matrix.is_numeric or len(names) != matrix.width:
        return [matrix]
    axis = axis_in_row(names)
    run = axis or channels_in_row(names)
    if run is None or len(run.positions) < _MIN_POINTS:
        return [matrix]

    def part(positions: Sequence[int]) -> Variable:
        kept = [names[position] for position in positions]
        return matrix._replace(values=matrix.values[:, positions], column_names=kept)

    spectra = part(run.positions)
    if axis:
        spectra = spectra._replace(axis=axis.axis, axis_name=axis.words, axis_is_from_names=True)
    rest = sorted(set(range(matrix.width)) - {*run.positions, *run.repeats})
    path = (*matrix.path[:-1], f"{matrix.path[-1]} (other columns)")
    return [spectra, part(rest)._replace(path=path)] if rest else [spectra]


def _join_points(variables: Sequence[Variable]) -> list[Variable]:
    """Make a matrix of a data frame's columns that are named X900, X902 and so on."""
    frames = defaultdict(list)
    for variable in variables:
        if variable.width == 1 and variable.is_numeric:
            frames[variable.path[:-1], len(variable.values)].append(variable)
    matrices, joined = [], set()
    for (parent, _), vectors in frames.items():
        names = [vector.path[-1] for vector in vectors]
        run = axis_in_row(names) or channels_in_row(names)
        if run is None or len(run.positions) < _MIN_POINTS:
            continue
        joined |= {vectors[position].path for position in (*run.positions, *run.repeats)}
        parts = [vectors[position] for position in run.positions]
        names = [names[position] for position in run.positions]
        values = np.hstack([part.values for part in parts])
        path = (*parent, f"{names[0]}:{names[-1]}")
        matrices += _split_points(Variable(path, values, parts[0].row_names, names))
    return [*matrices, *(variable for variable in variables if variable.path not in joined)]


def _columns(
    spectra: Variable, variables: Sequence[Variable], taken: set[tuple[str, ...]]
) -> tuple[dict[str, list[str]], Sequence[str]]:
    """Return the columns that have a row for each spectrum, and the rows' names.

    `taken` are the paths of the structs and data frames that have spectra of their own.
    """
    count = len(spectra.values)
    tables = [variable for variable in variables if len(variable.values) == count]
    # With cal.X, cal.y and test.y, only cal.y belongs to cal.X, even if the sizes agree.
    parents = (spectra.path[:-1], spectra.path)
    tables = [v for v in tables if v.path[:-1] in parents or v.path[:-1] not in taken]
    named = [
        (name, table, position)
        for table in tables
        for position, name in enumerate(_column_names(table))
    ]
    uses = Counter(name for name, _, _ in named)
    columns = {}
    for name, table, position in named:
        cells = [_cell(value) for value in table.values[:, position].tolist()]
        for row in set(table.excluded) - set(spectra.excluded):
            cells[row] = ""
        owner = table.name if table.column_names else ".".join(table.path[:-1])
        columns[f"{owner}.{name}" if uses[name] > 1 and owner else name] = cells
    labelled = (v.row_names for v in (spectra, *tables) if len(v.row_names) == count)
    return columns, next(labelled, ())


def _column_names(table: Variable) -> Sequence[str]:
    if len(table.column_names) == table.width and all(table.column_names):
        return table.column_names
    if table.width == 1:
        return table.path[-1:]
    return [f"{table.path[-1]}{number}" for number in range(1, table.width + 1)]


def _cell(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return "" if np.isnan(value) else f"{value:.15g}"
