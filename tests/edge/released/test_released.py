"""Model files of each released format, with the answers that they gave. Never make them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import edgenir
from edgenir.description import describe
from edgenir.modelfile.archive import FORMAT_VERSION

HERE = Path(__file__).parent


def test_every_format_version_has_its_files():
    assert {int(path.parent.name) for path in HERE.glob("*/*.enir")} == {
        *range(1, FORMAT_VERSION + 1)
    }


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*.enir")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_it_opens_and_answers_as_it_did(path):
    wanted = json.loads(path.with_name("answers.json").read_text())[path.stem]
    model = edgenir.load(path)
    results = model.predict(edgenir.read(path.with_name("scans.csv"), signal="absorbance"))
    assert results.statuses.tolist() == wanted["statuses"]
    assert results.verdicts().tolist() == wanted["verdicts"]
    np.testing.assert_allclose(results.raw[:3], wanted["raw"], atol=1e-3)
    assert describe(model)["targets"]
    if "intervals" in wanted:
        answers = [
            each
            for result in list(results)[:3]
            for each in result.to_dict()["predictions"].values()
        ]
        ends = [each.get(end) for each in answers for end in ("low", "high")]
        assert ends == pytest.approx(wanted["intervals"], abs=2e-3)
