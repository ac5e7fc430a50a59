import numpy as np
import pytest

from edgenir import EdgenirError, Features
from edgenir_devices.features import read_features


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,length_mm,weight_g\nA,141,452.5\nB,,300\n",
        "Sample ID;Length (cm);WEIGHT [kg]\nA;14,1;0,4525\nB;n/a;0,3\n",
        "Harvest of May\n\nid\tlength cm\tweight/g\r\nA\t14.1\t452.5\r\n\r\nB\t\t300\r\n",
    ],
)
def test_a_table_is_read_in_the_units_that_are_asked_for(tmp_path, text):
    (tmp_path / "fruit.csv").write_text(text)
    table = read_features(tmp_path / "fruit.csv")
    assert table.samples == ["A", "B"]
    np.testing.assert_array_equal(
        table.matrix(["length_mm", "weight_g"]), [[141, 452.5], [np.nan, 300]]
    )


def test_a_unit_is_never_guessed(tmp_path):
    (path := tmp_path / "fruit.csv").write_text("id,length\nA,14.1\n")
    with pytest.raises(EdgenirError, match="'length' has no unit"):
        read_features(path).get("length_mm")
    assert read_features(path, ["length=cm"]).get("length_mm") == [141]
    with pytest.raises(EdgenirError, match="The units are"):
        read_features(path, ["length=feet"])


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"length_cm": [14], "length_in": [5]}, "Keep one"),
        ({"width_mm": [90]}, "length_mm is needed"),
        ({"length_mm": ["141", "long"]}, "Row 2"),
        ({"length_mm": [141], "width_mm": []}, "same number"),
        ({"length_mm": 141}, "as a list"),
    ],
)
def test_unusable_columns_are_named(columns, words):
    with pytest.raises(EdgenirError, match=words):
        Features(columns).matrix(["length_mm"])
