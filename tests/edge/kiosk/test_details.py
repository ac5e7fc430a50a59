"""The pictures of a joined model's results."""

import numpy as np
import pytest

from edgenir.kiosk.details import details
from edgenir_models import join, train
from tests.helpers import AXIS, mixtures

MIDDLE = AXIS[len(AXIS) // 2]


@pytest.fixture(scope="module")
def parts():
    crops = {"fat": f"crop:high={MIDDLE}", "water": f"crop:low={MIDDLE}"}
    return [train(mixtures(40), name, method="pls", steps=crop) for name, crop in crops.items()]


def picture(scan, model):
    return details(scan, model, [model.predict(scan)[0].to_dict()])


def test_a_usual_scan_is_shown_over_the_band_of_a_part(parts):
    scan = mixtures(40)[0]
    shown, own = picture(scan, join(*parts)), picture(scan, parts[0])
    assert shown["band"] == pytest.approx(own["band"])
    assert shown["axis"] == pytest.approx(own["axis"])


@pytest.mark.parametrize(("index", "share"), [(0, 0.25), (1, 0.75)])
def test_an_outlier_is_shown_over_the_band_of_the_part_that_refuses_it(parts, index, share):
    scan, at = mixtures(40)[0], int(share * len(AXIS))
    scan = scan.replace(values=scan.values + 0.2 * np.exp(-((np.arange(len(AXIS)) - at) ** 2) / 8))
    shown, own = picture(scan, join(*parts)), picture(scan, parts[index])
    assert shown["band"] == pytest.approx(own["band"])
    assert shown["values"] == pytest.approx(own["values"])
    low, high = shown["spans"][0]
    assert low <= AXIS[at] <= high
