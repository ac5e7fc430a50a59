"""Rebuilds the bundled model from the Tecator training split: `make demo-model`."""

import numpy as np

from edgenir.model import DEMO_MODEL
from edgenir_devices.drivers.sim import TECATOR, unseen_tecator
from edgenir_devices.readers import read, to_floats
from edgenir_models.training import train

# Chosen on folds of the training split.
STEPS = "savgol:window=11:order=2:deriv=2,snv"


def main() -> None:
    table = read(TECATOR, signal="absorbance")
    training = np.array(table.columns["split"]) == "train"
    model = train(
        table[training],
        "fat",
        method="resnet-2d",
        steps=STEPS,
        limits=["fat<=20"],
        units={"fat": "%"},
        name="mince-fat",
    )
    model.save(DEMO_MODEL)
    print(f"Saved {DEMO_MODEL.name}, {len(model.content) / 1000:.0f} kB")
    for title, scans in [("all", table[~training]), ("not repeating training", unseen_tecator())]:
        results = model.predict(scans)
        errors = results.raw[:, 0] - to_floats(scans.columns["fat"])
        refused = np.sum(results.statuses != "ok")
        rmse = np.sqrt(np.mean(errors**2))
        print(f"Test spectra, {title}: RMSE {rmse:.2f} on {len(scans)}, {refused} refused")


if __name__ == "__main__":
    main()
