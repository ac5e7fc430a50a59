"""Every method that predicts a number, on a short and a long axis: error, size and latency.

Each model is kept in build/methods-table as soon as it is trained, so a run resumes where the last
one stopped. Error and latency are measured afresh from those files. Delete one to train it again.
"""

import argparse
import sys
import time
from functools import partial

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from benchmarks.accuracy import rms
from edgenir.operators import Network
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import group_kfold
from edgenir_models.methods import METHODS, NETWORK_METHODS
from edgenir_models.training import train

KEPT = common.ROOT / "build" / "methods-table"
DATA_SETS = {"grain-micronir": ("protein", 36), "corn": ("protein", 240)}
INSTRUMENT = "mp5"  # of the three that scanned the corn
NAMES = [name for name in METHODS if name not in ("pls-da", "simca")]
COSTLY = ("cnn-puree", "alexnet", "cnn-2d", "alexnet-2d")  # these get a fifth of the epochs


def kept_model(data_set, spectra, method):
    target, epochs = DATA_SETS[data_set]
    path = KEPT / data_set / f"{method}.enir"
    if not path.exists():
        options = {}
        if method in NETWORK_METHODS:
            options = {"epochs": epochs // 5 if method in COSTLY else epochs}
        began = time.process_time()
        path.parent.mkdir(parents=True, exist_ok=True)
        train(spectra, target, method=method, **options).save(path)
        print(f"{data_set}, {method}: {time.process_time() - began:.0f} s", file=sys.stderr)
    return edgenir.load(path)


def training_and_test(data_set, target):
    """The supplied split, or else a third of the samples from across the range."""
    spectra = edgenir.read(common.SHARED_DATA / data_set / "data.csv")
    if "instrument" in spectra.columns:
        spectra = spectra[np.array(spectra.columns["instrument"]) == INSTRUMENT]
    data = Dataset.from_table(spectra, [target])
    if "split" not in spectra.columns:
        return [data[rows] for rows in group_kfold(data.groups, 3, 0, data.references[:, 0])[0]]
    tested = np.array(data.spectra.columns["split"]) == "test"
    return [data[np.flatnonzero(rows)] for rows in (~tested, tested)]


def print_table(data_set, methods):
    target, epochs = DATA_SETS[data_set]
    training, test = training_and_test(data_set, target)
    models = [kept_model(data_set, training.spectra, method) for method in methods]
    scan = test.spectra[:1]
    seconds = common.median_seconds([partial(model.predict, scan) for model in models], 0.2)
    print(
        f"\n**{data_set}**, {target}: {len(scan.axis)} points, {training.samples} training samples,"
        f" {test.samples} test samples (SD {test.references.std():.2f}), at most {epochs} epochs."
    )
    common.print_header("Method", "Epochs", "Test RMSE", "Refused", "Precision", "kB", "µs")
    for method, model, latency in zip(methods, models, seconds, strict=True):
        results, origin = model.predict(test.spectra), model.manifest.origin
        errors = results.raw[:, 0] - test.references[:, 0]
        answered = np.isfinite(errors)
        chain = model.manifest.heads[0].chain
        common.print_row(
            f"`{method}`",
            f"{origin['epochs']} of {origin['most_epochs']}" if "most_epochs" in origin else "",
            f"{rms(errors[answered]):.3f}" + ("" if answered.all() else f" on {answered.sum()}"),
            f"{np.sum(results.statuses != 'ok')} of {len(test)}",
            next((each.precision for each in chain if isinstance(each, Network)), ""),
            f"{len(model.content) / 1000:.0f}",
            f"{latency * 1e6:.0f}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=NAMES, help="default: all")
    methods = parser.parse_args().methods
    for data_set in DATA_SETS:
        print_table(data_set, methods)


if __name__ == "__main__":
    main()
