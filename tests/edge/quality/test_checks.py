import numpy as np
import pytest

from edgenir import EdgenirError, Spectra
from edgenir.model import Model
from edgenir.quality import noise, rules
from edgenir.records import Records
from edgenir.station import Label, Station
from edgenir_devices.light import NO_LIGHT
from edgenir_devices.spectra import Reason
from tests.helpers import AXIS, codes, edgenir_cli, json_lines, mixtures

FAT_BAND = np.exp(-(((AXIS - 1210) / 45) ** 2)) / 100  # one per cent of fat


class Bench:
    """A simulated instrument with a lean check sample, whose fat can be made to read high."""

    def __init__(self, model, records):
        self.model, self.station = model, Station(records)
        batch = mixtures(20, seed=2)
        self.lean = batch[int((model.predict(batch).verdicts() == "pass").argmax())]
        self.margin = model.targets[0].interval.margin

    def scan(self, drift=0.0, instrument="Unit 1", **changes):
        values = self.lean.values + drift * self.margin * FAT_BAND
        return self.lean.replace(values=values, instruments=[instrument], **changes)

    def check(self, drift=0.0, restart=False, model=None, sample="", **changes):
        scan = self.scan(drift, **changes)
        return self.station.check(model or self.model, scan, Label(sample), restart)

    def set_limits(self, sample=""):
        return [self.check(drift, sample=sample).outcome for drift in [0.2, -0.2] * 5]

    def test_noise(self, size_au, **options):
        values = np.random.default_rng(1).normal(0, size_au, (10, len(AXIS)))
        scans = [Spectra(AXIS, row, "nm", "absorbance", instruments=["Unit 1"]) for row in values]
        return self.station.test_noise(scans, Label(), **options).outcome

    def result(self, model=None, **changes):
        return self.station.answer(model or self.model, [self.scan(**changes)], Label()).results[0]


@pytest.fixture
def bench(fat_model):
    with Records() as records:
        yield Bench(fat_model, records)


@pytest.fixture
def other_product(fat_model):
    return Model.of(fat_model.manifest._replace(name="other"))


@pytest.mark.parametrize(
    ("scores", "rule"),
    [
        ([0, 2.9], None),
        ([0, -3.1], "action-limit"),
        ([float("nan")], "action-limit"),
        ([2.1, 0, 2.1], "two-of-three"),
        ([2.1, 0, 0, 2.1], None),
        ([2.1, -2.1], None),
        ([2.1, 2.1, 0], None),
        ([-1] * 8, None),
        ([-1] * 9, "run-of-nine"),
        ([0.01] * 9, None),
    ],
)
def test_run_rules(scores, rule):
    assert rules.broken_rule(scores) == rule


def test_with_nothing_wrong_the_rules_alarm_about_once_in_160_points():
    scores, alarms = [], 0
    for score in np.random.default_rng(0).normal(size=100_000).tolist():
        scores.append(score)
        if rules.broken_rule(scores):
            scores, alarms = [], alarms + 1
    assert 140 < 100_000 / alarms < 180


def test_ten_scans_set_the_limits(bench):
    assert bench.set_limits() == ["baseline"] * 10
    record = bench.check()
    limits = record.details["check"]["limits"]["fat"]
    assert record.outcome == "pass"
    assert limits["sd"] == pytest.approx(0.2 * bench.margin * (10 / 9) ** 0.5, rel=0.05)


def test_after_a_failed_check_nothing_passes_until_a_check_succeeds(bench, other_product):
    bench.set_limits()
    assert bench.result().verdict == "pass"
    assert bench.check(drift=0.8).outcome == "fail"
    for result in (bench.result(), bench.result(other_product)):
        assert (result.verdict, codes(result)) == ("inconclusive", ["check-failed"])
    assert bench.result(instrument="Unit 2").verdict == "pass"
    assert bench.check().outcome == bench.result().verdict == "pass"


def test_a_slow_drift_is_caught_by_the_run_rule(bench):
    bench.set_limits()
    assert [bench.check(0.25).outcome for _ in range(9)] == ["pass"] * 8 + ["fail"]


def test_drift_far_below_the_models_error_stops_nothing(bench):
    for _ in range(10):
        bench.check()
    assert {bench.check(0.02).outcome for _ in range(12)} == {"pass"}


def test_nothing_but_the_same_test_lifts_a_failure(bench, other_product):
    bench.set_limits()
    bench.check(drift=0.8)
    for _ in range(11):
        bench.check(meta={"simulated": True})
        bench.check(instrument="Unit 2")
        bench.check(model=other_product)
    assert bench.test_noise(1e-4, limit_uau=500) == "pass"
    assert bench.check(drift=0.8, restart=True).outcome == "baseline"
    assert bench.result().verdict == "inconclusive"


def test_one_check_samples_success_does_not_answer_for_anothers_failure(bench):
    bench.set_limits("high")
    bench.set_limits("low")
    outcomes = bench.check(0.8, sample="high").outcome, bench.check(sample="low").outcome
    assert (*outcomes, bench.result().verdict) == ("fail", "pass", "inconclusive")
    assert "--sample 'high'" in bench.result().reasons[0].text
    assert bench.check(sample="HIGH").outcome == bench.result().verdict == "pass"


def test_a_retired_check_sample_or_a_dark_scan_does_not_stop_work_for_ever(bench):
    bench.set_limits("old")
    bench.check(0.8, sample="old")
    bench.set_limits("new")
    assert bench.check(sample="new").outcome == bench.result().verdict == "pass"
    assert bench.check(sample="nwe", faults={0: NO_LIGHT}).outcome == "fail"
    assert bench.check(sample="new").outcome == bench.result().verdict == "pass"


def test_a_slip_on_a_new_chart_does_not_lift_the_old_charts_failure(bench):
    bench.set_limits()
    bench.check(0.8)
    bench.check(0.8, restart=True)
    bench.check(faults={0: NO_LIGHT})
    assert (bench.check(0.8).outcome, bench.result().verdict) == ("baseline", "inconclusive")


def test_a_new_model_starts_a_new_chart_and_keeps_the_failure(bench, fat_model):
    bench.set_limits()
    bench.check(drift=0.8)
    newer = Model.of(fat_model.manifest._replace(origin={"seed": 1}))
    assert bench.check(model=newer).outcome == "baseline"
    assert bench.result(newer).verdict == "inconclusive"


def test_a_wrong_sample_among_the_first_ten_fails_and_does_not_widen_the_limits(bench):
    outcomes = [bench.check(drift).outcome for drift in (0, 5, 0, *[0] * 8)]
    assert outcomes[:4] == ["baseline", "fail", "pass", "baseline"]
    assert bench.check(0.5).outcome == "fail"


def test_a_dark_check_fails_and_one_on_a_stale_reference_is_not_counted(bench):
    with pytest.raises(EdgenirError, match="not counted"):
        bench.check(cautions=(Reason("stale-reference", "It is old."),))
    assert bench.result().verdict == "pass"
    assert bench.check(faults={0: NO_LIGHT}).outcome == "fail"


def test_noise_is_measured_without_each_scans_offset():
    random = np.random.default_rng(0)
    scans = random.normal(0, 2e-4, (10, 800)) + random.normal(0, 0.01, (10, 1)) + random.random(800)
    assert noise.segment_noise(scans) == pytest.approx([2e-4] * 8, rel=0.08)


def test_noise_is_held_to_the_first_test_or_to_a_stated_limit(bench):
    assert [bench.test_noise(size) for size in (1e-4, 1.9e-4, 2.2e-4)] == [
        "baseline",
        "pass",
        "fail",
    ]
    assert codes(bench.result()) == ["noise-failed"]
    assert bench.test_noise(1e-4) == bench.result().verdict == "pass"
    assert bench.test_noise(1e-4, limit_uau=50) == bench.test_noise(1e-4) == "fail"


def test_the_commands_from_first_check_to_failure_and_back():
    def check(*options):
        return edgenir_cli("check", "demo", *options)

    def verdict():
        return json_lines(edgenir_cli("scan", "--format", "json"))[0]["verdict"]

    assert "no checks yet" in check("--chart").stderr
    run = check("--count", 11)
    assert (run.exit_code, run.stdout.count("baseline"), "PASS" in run.stdout) == (0, 10, True)
    assert check("--device", "sim?fault=no-light").exit_code == 3
    assert verdict() == "inconclusive"
    assert (check().exit_code, verdict()) == (0, "fail")
    (latest,) = json_lines(check("--chart", "--format", "json"))
    assert len(latest["chart"][0]["points"]) == 13
    assert "BASELINE" in check("--noise").stdout
    assert check("--noise", "--device", "sim?noise_au=0.001").exit_code == 3


def test_a_sample_is_not_taken_for_the_white_standard(bench):
    with pytest.raises(EdgenirError, match="not the white standard"):
        bench.station.test_noise([bench.scan()] * 10, Label())
