"""Annotated pictures of fruit, as files."""

import re
from itertools import count
from pathlib import Path

from edgenir.grading.fruit import Fruit
from edgenir.grading.vision.annotation import annotated, as_png
from edgenir_devices.camera.sources import ANNOTATED
from edgenir_devices.storage import write_atomically

_CAPTION = {
    "length_mm": "length {:.0f} mm",
    "width_mm": "width {:.0f} mm",
    "defect_cm2": "defect {:.1f} cm2",
    "defect_share": "{:.1%} of the outline",
}


def save_annotated(fruit: Fruit, folder: Path) -> Path:
    """Save the picture under the fruit's name, with a number if that is taken."""
    assert fruit.sighting is not None
    parts = [
        text.format(value)
        for name, text in _CAPTION.items()
        if (value := fruit.features[name]) is not None
    ]
    caption = f"refused: {fruit.refusal.code}" if fruit.refusal else ", ".join(parts)
    stem = re.sub(r"[^\w-]", "_", fruit.sample)[:60] + ANNOTATED
    paths = (folder / (f"{stem}.{number}.png" if number else f"{stem}.png") for number in count())
    path = next(path for path in paths if not path.exists())
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, as_png(annotated(fruit.sighting.picture, fruit.sighting.view, caption)))
    return path
