import csv
import random

import numpy as np
import pytest

from edgenir import EdgenirError, Spectra
from edgenir.model import Model
from edgenir.quality import noise, rules
from edgenir.quality.details import CheckDetails
from edgenir.quality.history import InstrumentId
from edgenir.records import Records
from edgenir.station import Label, Station
from edgenir_devices.light import NO_LIGHT
from edgenir_devices.spectra import Reason
from edgenir_models.training import train
from tests.edge.records.clock import set_clock
from tests.helpers import AXIS, codes, edgenir_cli, json_lines, mixtures

UNIT_1 = InstrumentId("Unit 1")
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


@pytest.mark.parametrize("name", ["fat", "better"])
def test_a_new_model_goes_on_with_the_chart_and_cannot_hide_a_drift(bench, fat_model, name):
    bench.set_limits()
    options = {"steps": "savgol:window=11", "limits": ["fat<=20"], "name": name}
    newer = train(mixtures(80, seed=9), "fat", method="pls", **options)
    assert [bench.check(1.2, model=newer).outcome for _ in range(11)] == ["fail"] * 11
    assert bench.result(newer).verdict == "inconclusive"
    assert bench.check(model=newer).outcome == bench.result(newer).verdict == "pass"
    (chart,) = bench.station.charts(UNIT_1, newer)
    first_ten = [newer.predict(bench.scan(drift))[0] for drift in [0.2, -0.2] * 5]
    expected = [result.predictions["fat"].raw for result in first_ten]
    assert [point.value for point in chart.points[:10]] == pytest.approx(expected)
    assert chart.limits.centre == pytest.approx(np.mean(expected))


def test_a_like_product_can_have_a_check_sample_of_its_own(bench, other_product):
    bench.set_limits()
    assert "unlike-other-product" in codes(bench.check(3, model=other_product))
    assert "still-blocked" in codes(bench.check(3, model=other_product, restart=True))
    assert bench.result(other_product).verdict == "inconclusive"
    assert bench.check().outcome == bench.result(other_product).verdict == "pass"
    assert bench.check(3, model=other_product).outcome == "baseline"


def test_a_model_of_something_else_starts_its_own_chart(bench):
    bench.set_limits()
    water = train(mixtures(80), "water", method="pls", name="water")
    assert bench.check(3, model=water).outcome == "baseline"


def test_one_good_check_clears_a_dark_first_one(bench):
    assert bench.check(faults={0: NO_LIGHT}).outcome == "fail"
    assert (bench.check().outcome, bench.result().verdict) == ("baseline", "pass")
    (chart,) = bench.station.charts(UNIT_1, bench.model)
    assert [point.value is None for point in chart.points] == [True, False]


def test_three_checks_that_agree_replace_a_wrong_first_one(bench):
    checks = [bench.check(drift) for drift in (5, 0, 0, 0, *[0] * 8)]
    assert [each.outcome for each in checks[:5]] == ["baseline", "fail", "fail", "pass", "baseline"]
    assert "first-check-replaced" in codes(checks[3])
    assert (checks[-1].outcome, bench.result().verdict) == ("pass", "pass")
    assert bench.check(5).outcome == "fail"


def test_no_run_of_checks_outvotes_two_that_agreed(bench):
    assert [bench.check(drift).outcome for drift in (0, 0, *[5] * 6)][2:] == ["fail"] * 6


def test_a_new_chart_says_how_many_checks_will_clear_a_failure(bench):
    bench.set_limits()
    bench.check(0.8)
    needed = CheckDetails.of(bench.check(0.8, restart=True)).checks_needed
    for _ in range(needed):
        assert bench.result().verdict == "inconclusive"
        bench.check(0.8)
    assert bench.result().verdict == "pass"


def test_a_steady_shift_far_below_the_models_error_warns_and_stops_nothing(bench):
    for _ in range(10):
        bench.check()
    checks = [bench.check(0.13 / 1.15) for _ in range(12)]
    assert ({each.outcome for each in checks}, codes(checks[-1])) == ({"pass"}, ["small-shift"])


def test_each_unnamed_device_has_a_history_of_its_own(bench):
    def through(source):
        return {"instrument": "", "meta": {"device": source}}

    for drift in [0.2, -0.2] * 5 + [0.8]:
        bench.check(drift, **through("watch:/a"))
    assert bench.check(**through("watch:/b")).outcome == "baseline"
    verdicts = [bench.result(**through(each)).verdict for each in ("watch:/a", "watch:/b")]
    assert verdicts == ["inconclusive", "pass"]


def test_a_failure_is_known_before_a_folder_has_given_its_instruments_name(bench):
    bench.check(faults={0: NO_LIGHT}, meta={"device": "watch:/a"})
    status = bench.station.qc_status(InstrumentId("", "watch:/a"), "fat")
    assert (status.state, [each.number for each in status.failures]) == ("failed", [1])


def test_a_missing_or_late_check_is_shown_and_can_be_made_binding(bench, monkeypatch):
    def standing():
        return bench.station.qc_status(UNIT_1, "fat").state, codes(bench.result())

    assert standing() == ("never-checked", [])
    assert edgenir_cli("check", "--binding", "--every", 8).exit_code == 0
    assert standing() == ("never-checked", ["never-checked"])
    with monkeypatch.context() as patch:
        set_clock(patch, hours=-9)
        bench.check()
    assert standing() == ("overdue", ["check-overdue"])
    bench.check()
    assert standing() == ("ok", [])


def test_a_scan_and_a_check_do_no_more_work_after_many_checks(bench):
    def steps():
        ticks = []
        with bench.station.records.database.connection() as connection:
            connection.set_progress_handler(lambda: ticks.append(1), 1)
            bench.result(), bench.result(instrument="Unit 2"), bench.check()
            connection.set_progress_handler(None, 1)
        return len(ticks)

    bench.set_limits()
    check, few = bench.check(), steps()
    with bench.station.records.database.transaction():
        for _ in range(2000):
            bench.station.records.add(check)
    assert steps() <= 1.1 * few


def test_the_csv_gives_a_check_no_product_verdict(bench):
    bench.set_limits()
    bench.check(0.8)
    *_, row = csv.DictReader(edgenir_cli("records", "export").stdout.splitlines())
    assert (row["outcome"], row["predicted_fat_verdict"]) == ("fail", "")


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
    rng = np.random.default_rng(0)
    scans = rng.normal(0, 2e-4, (10, 800)) + rng.normal(0, 0.01, (10, 1)) + rng.random(800)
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
    assert (check("--status").exit_code, "Checks: failed" in check("--status").stdout) == (3, True)
    assert (check().exit_code, verdict()) == (0, "fail")
    (latest,) = json_lines(check("--chart", "--format", "json"))
    assert len(latest["chart"][0]["points"]) == 13
    assert "BASELINE" in check("--noise").stdout
    assert check("--noise", "--device", "sim?noise_au=0.001").exit_code == 3


def test_a_sample_is_not_taken_for_the_white_standard(bench):
    with pytest.raises(EdgenirError, match="not the white standard"):
        bench.station.test_noise([bench.scan()] * 10, Label())


@pytest.mark.parametrize("seed", range(4))
def test_whatever_else_happens_a_drifted_instrument_gets_no_verdict(bench, fat_model, seed):
    """Only a sound check, or eleven on a new chart, may follow a failed one with a verdict."""
    newer = Model.of(fat_model.manifest._replace(origin={"seed": 1}))
    renamed = Model.of(fat_model.manifest._replace(name="better"))
    steps = [
        lambda: bench.check(0.9),
        lambda: bench.check(0.9, model=newer),
        lambda: bench.check(0.9, model=renamed),
        lambda: bench.check(faults={0: NO_LIGHT}),
        lambda: bench.check(instrument="Unit 2"),
        lambda: bench.check(meta={"simulated": True}),
        lambda: bench.test_noise(1e-4),
    ]
    bench.set_limits()
    bench.check(0.9)
    for step in random.Random(seed).choices(steps, k=30):
        step()
        assert {bench.result(model).verdict for model in (None, newer, renamed)} == {"inconclusive"}
    assert bench.check().outcome == bench.result(newer).verdict == "pass"
