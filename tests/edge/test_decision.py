"""The rules for one scan, and their copy for arrays."""

import numpy as np
import pytest

from edgenir import Outcome
from edgenir.inference import batch
from edgenir.inference.decision import outcome_of, status_of, worst_outcome
from edgenir.inference.results import Results
from edgenir.inference.runtime import Runtime
from edgenir.inference.scans import ReasonSource
from edgenir.modelfile.manifest import Detection, Interval, Limit, Target
from edgenir_devices.spectra import Reason

RANGE = {"calibrated": (2.0, 8.0), "accepted": (1.0, 9.0)}
INTERVAL = Interval(1.0, "conformal", 50, level_slope=0.2, level_centre=5.0)
TARGETS = [
    Target("two sides", **RANGE, interval=INTERVAL, limit=Limit("", 3, 7), bounded=True),
    Target("stored", **RANGE, interval=Interval(1.0, "", 9), limit=Limit("", high=5)),
    Target("unlimited", **RANGE),
    Target(
        "adulterant",
        calibrated=(0.0, 8.0),
        accepted=(-1.0, 9.0),
        interval=INTERVAL,
        limit=Limit("", high=2),
        adulterant=True,
        non_negative=True,
        detection=Detection(3.5, 4, 10),
    ),
    Target("screen", limit=Limit("", high=1.0), screen=True),
    Target(
        "class",
        classes=("a", "b", "c"),
        interval=Interval(0.6, "", 50, log_odds_margin=2.0),
        limit=Limit("", classes=("a", "b")),
        class_screens=((0, 3), (2, 4)),
    ),
]


class Unexplained(ReasonSource):
    samples, any_cautions = None, False

    def __init__(self, count):
        self.count = count

    def cautions(self, row):
        return []

    def refusal(self, row, status, readings):
        return [Reason("refused", "")]

    def alarm(self, row):
        return Reason("atypical", "")

    def wide_interval(self, row, widening):
        return Reason("wide-interval", "")


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_one_scan_and_a_batch_are_decided_alike(fat_model, target):
    checks = fat_model.checks._replace(min_power=0.5, max_power=9, min_variance=0.1, max_widening=3)
    model = Runtime(fat_model.manifest._replace(targets=(target,), checks=checks), "")
    random, count = np.random.default_rng(0), 3000
    ranges = [(0.4, 9.5), (0.05, 2), (0.5, 3.2), (0, 1.1), (0, 1.1)]
    outputs = [(0, 1.5)] * 5 if target.width > 1 else [(-2, 12)]
    readings = np.array([random.uniform(*ends, count) for ends in ranges + outputs])
    readings[2] = np.maximum(readings[2], 1)
    if target.classes:
        readings[5:8] = random.dirichlet([0.3] * 3, count).T
    readings[random.uniform(size=readings.shape) < 0.003] = np.nan
    status = batch.statuses(checks, model.output_spans, readings)
    assert status.tolist() == [
        status_of(checks, model.output_spans, r) for r in readings.T.tolist()
    ]

    results = Results(model, Unexplained(count), readings, status)
    columns, rows = results.columns(), list(results)
    assert columns["verdict"].tolist() == [row.verdict or "" for row in rows]
    assert columns["reasons"].tolist() == [" ".join(c for c, _ in row.reasons) for row in rows]
    assert results.clear.tolist() == [row.outcome in ("pass", "ok") for row in rows]
    assert not target.limit or set(columns["verdict"]) >= {"pass", "fail", "inconclusive"} - (
        {"pass"} if target.name == "adulterant" else set()
    )
    predictions = [row.predictions[target.name] for row in rows]
    if target.width > 1:
        assert columns[target.name].tolist() == [each.value or "" for each in predictions]
    else:
        found = [columns[target.name + suffix] for suffix in ("", "_low", "_high")]
        np.testing.assert_allclose(found, np.array([each[:3] for each in predictions], float).T)


def test_a_doubted_value_with_no_limit_is_inconclusive():
    assert outcome_of("ok", None, has_reasons=True) is Outcome.INCONCLUSIVE
    assert outcome_of("ok", None, has_reasons=False) is Outcome.OK
    assert outcome_of("outlier", "inconclusive", has_reasons=True) is Outcome.OUTLIER
    assert worst_outcome(["pass", "outlier", "fail"]) is Outcome.FAIL
