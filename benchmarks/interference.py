"""Temperature removed from real mixtures, with laboratory values at 30 °C alone."""

from benchmarks import common  # isort: skip

import logging

import numpy as np

import edgenir
from edgenir_models import train
from edgenir_models.interference import remove_interference

DRAWS, SCANNED_WARM = 10, 5


def row(scans, target, method):
    """The mixtures that are tested warm are in the calibration at 30 °C, as the study has it."""
    warm, names = np.array(scans.columns["temperature"]) != "30", np.array(scans.samples)
    options = {"candidates": 12} if method == "auto" else {}
    model, found = train(scans[~warm], target, method=method, **options), []
    for seed in range(DRAWS):
        chosen = np.random.default_rng(seed).choice(np.unique(names), SCANNED_WARM, replace=False)
        shown = np.isin(names, chosen)
        robust = remove_interference(model, scans[~warm], scans[shown])
        test = scans[warm & ~shown]
        values, results = np.array(test.columns[target], float), robust.predict(test)
        errors = [each.raw[:, 0] - values for each in (model.predict(test), results)]
        found.append([*errors, results.statuses == "ok", results.covers(robust.targets[0], values)])
    *errors, ok, covered = np.hstack(found)
    before, after = np.sqrt(np.mean(np.square(errors), axis=1))
    figures = f"{before:.1f}", f"{after:.2f}", common.times(before / after)
    common.print_row(
        target, method, *figures, f"{1 - ok.mean():.0%}", f"{covered[ok > 0].mean():.0%}"
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    mixtures = edgenir.read(common.SHARED_DATA / "mixtures-temperature" / "data.csv")
    common.print_header("Target", "Method", "RMSE before", "After", "Fall", "Refused", "Covered")
    for name in ("ethanol", "water", "isopropanol"):
        for each in ("pls", "auto"):
            row(mixtures, name, each)
