"""Fruit grading: speed against the published recipe, and accuracy on rendered and real fruit.

python -m benchmarks.grading [speed] [rendered] [photos] [classifiers] [--sheet FILE.png]
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.common import SHARED_DATA, median_seconds, print_header, print_row  # isort: split

import cv2
import numpy as np

from edgenir import Features
from edgenir.grading.graders import ModelGrader
from edgenir.grading.sizing import FruitSizer
from edgenir.grading.vision.annotation import annotated
from edgenir.grading.vision.calibration import VolumeFit
from edgenir.modelfile.manifest import Head
from edgenir_converters.building.assembly import build_model
from edgenir_devices import storage
from edgenir_devices.features import read_features
from edgenir_devices.readers import read_columns
from edgenir_models import train
from edgenir_models.features import feature_dataset
from edgenir_models.methods.classifiers import Standardised, classifiers, to_graph
from tests import fruit

MM_PER_PIXEL = 0.4
WEIGHT_G = 520.0
LEAST_SPEEDUP = 5


def paper_features(frame: np.ndarray, volume: VolumeFit) -> list[float]:
    """Threshold, blur, dilate, rotated box, and the holes in the outline."""
    mask = cv2.inRange(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV), (30, 15, 17), (80, 255, 255))
    mask = cv2.dilate(cv2.GaussianBlur(mask, (3, 3), 0), None)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    contour = max(contours, key=cv2.contourArea)
    width, length = (side * MM_PER_PIXEL for side in sorted(cv2.minAreaRect(contour)[1]))
    inside = cv2.drawContours(np.zeros_like(mask), [contour], -1, 255, cv2.FILLED)
    defect = cv2.countNonZero(inside & cv2.compare(mask, 0, cv2.CMP_EQ)) * MM_PER_PIXEL**2 / 100
    return [length, width, np.dot(volume.coefficients, [1, length, width]), WEIGHT_G, defect]


def labels_of(data):
    return data.references[:, 0].astype(int)


def speed() -> None:
    """Both sides run the same fitted stack, of as many simulated fruit as the paper had."""
    table = Features(fruit.graded_fruit(1300))
    data = feature_dataset(table, ["grade"], (), None, {}, classes=True)
    fitted = Standardised(classifiers(0)["stacking"].estimator).fit(data.X, labels_of(data))
    head = Head((fitted.scaling_, to_graph(fitted.classifier_, len(data.features))), (0, 1, 2))
    grader = ModelGrader(build_model("stack", data, [head], data.targets, {}))
    volume = VolumeFit.fit(*data.X[:, :3].T)
    storage.save_json("volume-fit", volume)
    sizer = FruitSizer(MM_PER_PIXEL)
    frame, _ = fruit.render(370, 245, 25, on=(235, 232, 230), spots=[(0.2, 10, 16)], noise=2)

    def ours() -> object:
        return grader.grade(sizer.measure(frame).weighing(WEIGHT_G)).predictions["grade"].value

    def paper() -> object:
        row = fitted.scaling_(np.array([paper_features(frame, volume)]))
        return data.targets[0].classes[fitted.classifier_.predict(row)[0]]

    assert ours() == paper() == "1"
    calls = [ours, paper, lambda: sizer.measure(frame), lambda: paper_features(frame, volume)]
    whole, paper_whole, picture, paper_picture = median_seconds(calls, 1.5)
    print_header("640x480 frame to grade", "ms", "of which the picture", "frames a second")
    for name, total, part in ("edgenir", whole, picture), ("recipe", paper_whole, paper_picture):
        print_row(name, f"{1e3 * total:.2f}", f"{1e3 * part:.2f}", f"{1 / total:.0f}")
    ratio, load = paper_whole / whole, os.getloadavg()[0]
    print(
        f"\n{ratio:.1f}x the recipe's frame rate; the target is {LEAST_SPEEDUP}x. Load {load:.1f}"
    )


def rendered(count: int = 500) -> None:
    """Any angle, skin and background, with or without stalk, shadow, glare and noise."""
    random, sizer, errors = np.random.default_rng(0), FruitSizer(1.0), []

    def one_of(*choices: object) -> object:
        return choices[random.integers(len(choices))]

    for _ in range(count):
        length = random.uniform(200, 370)
        width = length * random.uniform(0.5, 0.85)
        picture, spotted = fruit.render(
            length,
            width,
            random.uniform(0, 360),
            skin=one_of(fruit.GREEN, fruit.YELLOW, fruit.RED),
            blush=one_of(None, fruit.YELLOW, fruit.RED),
            on=one_of(fruit.WHITE, fruit.GREY, fruit.DARK, fruit.BLUE),
            spots=[
                (
                    random.uniform(-0.1, 0.7),
                    random.uniform(-50, 50),
                    width * random.uniform(0.04, 0.2),
                )
                for _ in range(random.integers(1, 4))
            ],
            spot_colour=one_of(fruit.BLACK, fruit.BROWN),
            noise=one_of(0, 3),
            **{extra: one_of(False, True) for extra in ("stalk", "shadow", "glare")},
        )
        found = sizer.measure(picture).features
        measured = np.array([found["length_mm"], found["width_mm"], found["defect_cm2"]], float)
        errors.append(100 * np.abs(measured / [length, width, spotted / 100] - 1))
    print_header(f"{count} rendered fruit", "median error, %", "worst, %", "target, %", "within it")
    targets = {"length": 2, "width": 2, "defect area": 10}
    for (name, target), each in zip(targets.items(), np.transpose(errors), strict=True):
        print_row(
            name, f"{np.median(each):.2f}", f"{each.max():.2f}", target, (each <= target).sum()
        )


def photos(sheet: Path | None) -> None:
    """The photos have no masks, so their outlines must be judged by eye, on the sheet."""
    folder = SHARED_DATA / "mango-photos"
    table = read_columns(folder / "data.csv")
    fruits = list(FruitSizer().read([folder / name for name in table["file"]]))
    shares = 100 * np.array([each.features["defect_share"] for each in fruits], dtype=float)
    print_header("grade", "photos", "measured", "median defect share, %", "quartiles")
    for grade in dict.fromkeys(table["grade"]):
        own = shares[np.array(table["grade"]) == grade]
        low, median, high = np.nanpercentile(own, [25, 50, 75])
        print_row(
            grade, len(own), np.isfinite(own).sum(), f"{median:.2f}", f"{low:.2f} to {high:.2f}"
        )
    if sheet:
        drawn = (annotated(*each.sighting[:2], each.sample) for each in fruits)
        cells = [cv2.resize(cell, (400, 280), interpolation=cv2.INTER_AREA) for cell in drawn]
        cv2.imwrite(
            str(sheet), np.vstack([np.hstack(cells[at : at + 5]) for at in range(0, 120, 5)])
        )


def every_classifier() -> None:
    """Precision, recall and F1 are means over the grades."""
    measured = read_features(SHARED_DATA / "mango-measurements" / "data.csv")
    data = feature_dataset(measured, ["grade"], (), None, {}, classes=True)
    jitter = np.random.default_rng(1).normal(0, 0.3, (20, *data.X.shape))
    rows = np.vstack([data.X, *(data.X + jitter * data.X.std(axis=0))])
    table = Features(dict(zip(data.features, rows.T, strict=True)))
    print_header("method", "precision", "recall", "F1", "accuracy", "scikit-learn's label")
    for method, (classifier, grid) in classifiers(0).items():
        model = train(measured, "grade", method=method)
        (target,), chosen = model.targets, model.manifest.origin["settings"]
        classifier.set_params(**{name: chosen[name.rpartition("__")[2]] for name in grid})
        fitted = Standardised(classifier).fit(data.X, labels_of(data))
        same = model.predict(table).raw.argmax(axis=1) == fitted.predict_proba(rows).argmax(axis=1)
        figures = (target.metrics[name] for name in ("precision", "recall", "f1", "accuracy"))
        print_row(
            method, *(f"{np.mean(each):.3f}" for each in figures), f"{same.sum()} of {len(rows)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--sheet", type=Path, help="Save the photos' outlines as one picture.")
    arguments = parser.parse_args()
    parts = {
        "speed": speed,
        "rendered": rendered,
        "photos": lambda: photos(arguments.sheet),
        "classifiers": every_classifier,
    }
    cv2.setNumThreads(1)
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as home:  # so that no real calibration is used or lost
            os.environ["EDGENIR_HOME"] = home
            parts[name]()


if __name__ == "__main__":
    main()
