"""MATLAB `.mat` files, through SciPy or h5py, with PLS_Toolbox's DataSet objects."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from edgenir_devices.errors import needs_extra
from edgenir_devices.readers.formats.isolation import parse_isolated
from edgenir_devices.readers.formats.workspace import Variable, as_variables, find_spectra
from edgenir_devices.readers.source import Source
from edgenir_devices.spectra import Spectra

_ROWS, _COLUMNS = 0, 1  # the modes of a DataSet


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    yield find_spectra(source, parse_isolated("MATLAB file", load, content), "matlab")


def load(content: bytes) -> list[Variable]:
    """Return every array in the file, also those inside structs and cells."""
    with needs_extra("formats", "Reading a MATLAB file"):
        if content.startswith(b"MATLAB 7.3"):
            import h5py

            with h5py.File(io.BytesIO(content)) as file:
                saved = _from_hdf5(file)
        else:
            from scipy.io import loadmat

            saved = loadmat(io.BytesIO(content))
    return [
        variable
        for name, value in saved.items()
        if not name.startswith("__")
        for variable in _variables((name,), value)
    ]


def _from_hdf5(node: Any) -> Any:
    """Return a node of a version 7.3 file as SciPy gives those of older files."""
    import h5py

    if isinstance(node, h5py.Group):
        # Links and external datasets would read other files of this computer.
        own = [key for key in node if isinstance(node.get(key, getlink=True), h5py.HardLink)]
        return {key: _from_hdf5(node[key]) for key in own if not key.startswith("#")}
    if "MATLAB_object_decode" in node.attrs:
        return None
    if "MATLAB_empty" in node.attrs or node.external or node.is_virtual:
        return np.empty((0, 0))
    array = np.atleast_2d(node[()]).T
    if array.dtype == object:
        cells = np.empty(array.shape, object)
        for position, reference in np.ndenumerate(array):
            cells[position] = _from_hdf5(node.file[reference])
        return cells
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return array


def _variables(path: tuple[str, ...], value: Any) -> Iterator[Variable]:
    *parent, name = path
    if value is None or type(value).__name__ == "MatlabOpaque":
        yield Variable(("an object",) if name == "None" else path, np.empty((0, 0)))
    elif isinstance(value, dict):
        if {"data", "axisscale", "label", "datasetversion"} <= value.keys():
            yield from _dataset(path, value)
        else:
            for field, item in value.items():
                yield from _variables((*path, field), item)
    elif not isinstance(value, np.ndarray):
        return
    elif value.dtype.names:
        for index, struct in enumerate(value.ravel(), 1):
            fields = {field: struct[field] for field in value.dtype.names}
            yield from _variables(
                path if value.size == 1 else (*parent, f"{name}({index})"), fields
            )
    elif value.dtype != object:
        yield from as_variables(path, value)
    elif texts := _texts(value):
        yield from as_variables(path, np.reshape(texts, value.shape))
    else:
        for index, cell in enumerate(value.ravel(order="F"), 1):
            yield from _variables((*parent, f"{name}{{{index}}}"), cell)


def _texts(value: Any) -> list[str]:
    """Return the rows of a char array or the cells of a cell array, if each is a single value."""
    cells = [np.ravel(cell) for cell in np.ravel(value)]
    if any(cell.size > 1 or cell.dtype.kind not in "Uiuf" for cell in cells):
        return []
    return [str(cell[0]).strip() if cell.size else "" for cell in cells]


def _dataset(path: tuple[str, ...], fields: dict[str, Any]) -> Iterator[Variable]:
    """Yield a DataSet's variables. Its fields are indexed by mode, value or name, and set."""

    def first_set(field: str, mode: int, part: int = 0) -> Any:
        cells = fields.get(field)
        return np.empty(0) if cells is None else np.atleast_3d(cells)[mode, part, 0]

    axis, included = np.ravel(first_set("axisscale", _COLUMNS)), first_set("include", _ROWS)
    rows = np.arange(1, len(fields["data"]) + 1)
    yield from as_variables(
        path,
        fields["data"],
        row_names=_texts(first_set("label", _ROWS)),
        column_names=_texts(first_set("label", _COLUMNS)),
        axis=axis.astype(float) if axis.size else None,
        axis_name=" ".join(_texts(first_set("axisscale", _COLUMNS, 1))),
        excluded=np.flatnonzero(~np.isin(rows, included)).tolist() if included.size else (),
    )
    yield from as_variables((*path, "class"), first_set("class", _ROWS))
