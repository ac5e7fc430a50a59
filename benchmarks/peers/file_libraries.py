"""The library that one would usually reach for to read each kind of file."""

import jcamp
import numpy as np
import pandas
from brukeropus import read_opus
from python_calamine import CalamineWorkbook
from spcfile import SPCFile
from spectrochempy_omnic import OMNICReader


def read(job):
    path = str(job.path)

    def table(**options):
        return pandas.read_csv(path, index_col=0, **options).to_numpy()

    def calamine():
        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
        return np.array([row[1:] for row in rows[1:]])

    def openpyxl():
        return pandas.read_excel(path, index_col=0, engine="openpyxl").to_numpy()

    def opus():
        file = read_opus(path)
        return (file.a or file.r).y[None]

    def blocks():
        file = jcamp.readfile(path)
        return np.array([block["y"] for block in file.get("children", [file])])

    return {
        "rows": {"pandas": table},
        "semicolons": {"pandas": lambda: table(sep=";", decimal=",")},
        "columns": {"pandas": lambda: table().T},
        "excel": {"calamine": calamine},
        "openpyxl": {"pandas with openpyxl": openpyxl},
        "jcamp": {"jcamp": blocks},
        "opus": {"brukeropus": opus},
        "spc": {"spcfile": lambda: np.array([part.y for part in SPCFile(path).subfiles])},
        "spa": {"spectrochempy-omnic": lambda: OMNICReader(path).data},
    }[job.kind]
