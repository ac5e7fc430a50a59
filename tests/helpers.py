"""Small things that many tests need."""

import json

import numpy as np
from click.testing import CliRunner

from edgenir import Spectra
from edgenir.cli.main import main

AXIS = np.linspace(900, 1700, 101)


def mixtures(count, seed=0, axis=AXIS, scans=1):
    """Simulated absorbance of four constituents, of which `fat` and `water` are given in %."""
    random = np.random.default_rng(seed)
    centres, widths = np.array([[1000, 1210, 1450, 1620], [60, 45, 70, 50]])[:, :, None]
    bands = np.exp(-(((axis - centres) / widths) ** 2))
    shares = np.repeat(random.uniform(0.05, 0.35, (count, 4)), scans, axis=0)
    values = shares @ bands + random.normal(0.5, 0.02, (len(shares), 1))
    values += random.normal(0, 5e-4, values.shape)
    laboratory = 100 * shares + np.repeat(random.normal(0, 0.3, (count, 4)), scans, axis=0)
    names = [f"S{seed}-{row // scans}" for row in range(len(shares))]
    columns = {
        "sample_id": names,
        "fat": [f"{value:.3f}" for value in laboratory[:, 1]],
        "water": [f"{value:.3f}" for value in laboratory[:, 2]],
    }
    return Spectra(axis, values, "nm", "absorbance", samples=names, columns=columns)


def column(spectra, name):
    return np.array(spectra.columns[name], dtype=float)


def write_table(path, spectra):
    lines = [[*spectra.columns, *map(repr, spectra.axis.tolist())]]
    for row, values in enumerate(spectra.values.tolist()):
        lines.append([*(cells[row] for cells in spectra.columns.values()), *map(repr, values)])
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    return path


def edgenir_cli(*arguments, **options):
    """Runs the command in this process. An unexpected exception fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def json_lines(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def codes(result):
    return [reason.code for reason in result.reasons]


def with_spoilt_scan(spectra, row):
    values = spectra.values.copy()
    values[row] += 5 * np.exp(-(((spectra.axis - 1230) / 25) ** 2))
    return spectra.replace(values=values)


def searching(method, candidates):
    """Options for `train` that keep a search short, for whichever method is given."""
    searches = method == "auto" or method.startswith("ann")
    return {"method": method, "candidates": candidates if searches else None}
