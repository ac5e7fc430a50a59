"""Rebuilds the bundled model from the Tecator training split: `make demo-model`."""

import numpy as np

from edgenir.datasets import load_tecator
from edgenir.model import DEMO_MODEL, Model
from edgenir_devices.drivers.sim import unseen_tecator
from edgenir_devices.readers import to_floats
from edgenir_models.training import train


def describe(model: Model) -> str:
    """Its figures, in Markdown. The errors are of every scan, refused or not."""
    (fat,) = model.targets
    assert fat.interval
    lines = [
        f"{len(model.content) / 1000:.0f} kB; held-out RMSE {fat.metrics['rmse']:.2f} % fat; "
        f"95 % interval ± {fat.interval.margin:.2f}.\n",
        "| Test spectra | Scans | RMSE | Within the interval | Refused |",
        "|---|---|---|---|---|",
    ]
    for title, scans in [("All", load_tecator("test")), ("Not in training", unseen_tecator())]:
        results = model.predict(scans)
        references = to_floats(scans.columns["fat"])
        errors = results.raw[:, 0] - references
        rmse, covered = np.sqrt(np.mean(errors**2)), results.covers(fat, references).sum()
        refused = np.sum(results.statuses != "ok")
        lines.append(f"| {title} | {len(scans)} | {rmse:.2f} | {covered} | {refused} |")
    return "\n".join(lines)


def main() -> None:
    model = train(
        load_tecator("train"),
        "fat",
        method="resnet-2d",
        precision="int8-weights",
        limits=["fat<=20"],
        units={"fat": "%"},
        name="mince-fat",
    )
    Model(model.content).save(DEMO_MODEL)  # without its Keras file, which is not bundled
    print(f"Saved {DEMO_MODEL.name}: {describe(model)}")


if __name__ == "__main__":
    main()
