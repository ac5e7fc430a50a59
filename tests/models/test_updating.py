from pathlib import Path

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

import edgenir
from edgenir.modelfile.manifest import Detection
from edgenir_converters.export.whole import export
from edgenir_devices.errors import InputError
from edgenir_models import adjust, join, report, train, update, validate
from edgenir_models.maintenance import correction
from edgenir_models.maintenance.terms import Terms, standard_error
from tests.helpers import AXIS, codes, column, edgenir_cli, mixtures, with_spoilt_scan, write_table
from tests.models.test_adjustment import relabelled, rmse

RELEASED = Path(__file__).parents[1] / "edge/released/1"


def new_season(count, seed):
    """Simulated: a band that the calibration never had, near that of fat."""
    spectra = mixtures(count, seed)
    amounts = np.random.default_rng(seed).normal(0.04, 0.008, (count, 1))
    return spectra.replace(values=spectra.values + amounts * np.exp(-(((AXIS - 1235) / 30) ** 2)))


def on(instrument, count, seed):
    bias = {"A": 2, "B": -2, "C": 1}[instrument]
    return relabelled(mixtures(count, seed), 1, bias).replace(instruments=[instrument] * count)


def half_widths(model, spectra):
    columns = model.predict(spectra).columns()
    return columns["fat_high"] - columns["fat"]


@pytest.fixture(scope="module")
def fleet(fat_model):
    return update(update(fat_model, on("A", 15, 1)), on("B", 15, 2))


def test_one_draw_is_the_gaussian_process_of_scikit_learn(monkeypatch):
    random = np.random.default_rng(0)
    terms, errors = {"bias": np.ones((9, 1)), "slope": random.normal(size=(9, 3))}, random.random(9)
    monkeypatch.setattr(correction, "_NOISE", (0, 0))
    prior = {"bias": (2, 2), "slope": (1, 1)}
    found = correction.fit_correction(terms, errors, np.ones((9, 1)), prior)
    peer = GaussianProcessRegressor(DotProduct(2), alpha=1, optimizer=None)
    for others, expected in [(np.arange(4), found.forecasts), (np.arange(9) != 4, found.left_out)]:
        peer.fit(terms["slope"][others], errors[others])
        assert peer.predict(terms["slope"])[4] == pytest.approx(expected[4])
    at_zero = peer.fit(terms["slope"], errors).predict(np.zeros((1, 3)))
    assert found.coefficients["bias"][0] == pytest.approx(at_zero)


def test_one_value_removes_most_of_a_bias(fat_model):
    models, later = [update(fat_model, on("A", 1, seed)) for seed in range(9)], on("A", 200, 9)
    assert np.median([rmse(model, later) for model in models]) < 0.45 * rmse(fat_model, later)
    for model in models:
        assert model.predict(later).covers(model.targets[0], column(later, "fat")).mean() > 0.95


def test_a_new_season_stops_being_refused_and_the_old_one_stays_honest(fat_model):
    model, later = update(fat_model, new_season(15, 1)), new_season(200, 2)
    assert (fat_model.predict(later).statuses == "ok").mean() < 0.05
    assert rmse(model, later) < 0.5 and np.median(model.predict(later).widening) < 1.1
    for scans in (later, mixtures(200, 3)):
        results = model.predict(scans)
        assert (results.statuses == "ok").mean() > 0.95
        assert results.covers(model.targets[0], column(scans, "fat")).mean() > 0.93
    foreign = later.replace(values=later.values + 0.05 * np.sin(AXIS / 20))
    assert set(model.predict(foreign).statuses) == {"outlier"}


def test_recent_values_weigh_more_and_a_time_column_orders_them(fat_model):
    drifted = relabelled(mixtures(60, 1), 1, np.linspace(0, 3, 60))
    times = [f"2026-05-01T10:{minute:02}" for minute in range(60)]
    timed = drifted.replace(columns={**drifted.columns, "Time": times})
    model = update(fat_model, timed[np.random.default_rng(0).permutation(60)])
    assert model.reviews[0].names == list(drifted.samples)
    assert rmse(model, relabelled(mixtures(99, 2), 1, 3)) < 0.5


def test_no_value_counts_twice_and_a_corrected_one_replaces_the_old(fat_model, tmp_path):
    data, later = on("A", 20, 1), on("A", 5, 2)
    expected = update(fat_model, data).predict(later).raw
    update(fat_model, relabelled(data[:12], 1, 1.0 * (np.arange(12) == 10))).save(tmp_path / "m")
    for again in (data, data[8:]):
        model = update(edgenir.load(tmp_path / "m"), again)
        assert len(model.manifest.history.names) == 20
        np.testing.assert_allclose(model.predict(later).raw, expected)


@pytest.mark.parametrize("count", [2, 5, 30])
@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_mistyped_value_is_named_and_moves_nothing(heard, fat_model, count, factor):
    data, later = on("C", count, 1), on("C", 20, 2)
    slipped = relabelled(data, np.where(np.arange(count) == count - 1, factor, 1), 0)
    model, clean = update(fat_model, slipped), update(fat_model, data[:-1])
    assert any("gross error" in text and data.samples[-1] in text for text in heard)
    np.testing.assert_allclose(model.predict(later).raw, clean.predict(later).raw)
    assert model.targets[0].accepted == pytest.approx(clean.targets[0].accepted)


def test_values_that_cannot_be_believed_are_refused(fat_model):
    for data, message in [
        (relabelled(mixtures(1, 1), 0.1, 0), "alone"),
        (relabelled(mixtures(9, 1), 10, 0), "unit"),
        (relabelled(mixtures(9, 1), 0.01, 0), "unit"),
        (mixtures(2, 1).replace(columns={"fat": ["", ""]}), "No scan has"),
        (mixtures(2, 1).replace(columns={"fat": [9, 9], "time": ["soon", ""]}), "not a date"),
    ]:
        with pytest.raises(InputError, match=message):
            update(fat_model, data)


def test_a_scan_of_something_else_does_not_become_usual(heard, fat_model):
    data = mixtures(12, 1)
    data = data.replace(
        values=data.values + 0.1 * np.sin(AXIS / 20) * (np.arange(12) == 3)[:, None]
    )
    assert update(fat_model, data).predict(data[3:4])[0].status == "outlier"
    assert any("S1-3" in text for text in heard)


def test_each_instrument_has_its_own_correction(fleet):
    assert rmse(fleet, on("A", 99, 3)) < 0.5 and rmse(fleet, on("B", 99, 3)) < 0.5
    mixed = mixtures(4, 3).replace(instruments=["A", "Maker b", "", "C"])
    together = fleet.predict(mixed)
    np.testing.assert_allclose(together.raw, [fleet.predict(mixed[[at]]).raw[0] for at in range(4)])
    assert ["other-instrument" in codes(result) for result in together] == [0, 0, 0, 1]
    new = on("C", 99, 3)
    assert np.nanmedian(half_widths(fleet, new)) > 1.4 * np.nanmedian(
        half_widths(fleet, on("A", 99, 3))
    )
    assert fleet.predict(new).covers(fleet.targets[0], column(new, "fat")).mean() > 0.95


def test_the_calibrations_instrument_keeps_its_answers():
    home = mixtures(40).replace(instruments=["H"] * 40)
    old = train(home, "fat", method="pls", steps="raw")
    model = update(old, on("A", 8, 1))
    assert model.manifest.instruments == ("A", "H")
    np.testing.assert_allclose(model.predict(home).raw, old.predict(home).raw)
    assert (half_widths(model, home) >= half_widths(old, home) - 1e-9).all()


def test_a_graph_carries_one_instruments_correction(fleet, tmp_path):
    import onnxruntime

    with pytest.raises(InputError, match="each of A, B"):
        export(fleet, tmp_path / "m.onnx")
    export(fleet, tmp_path / "m.onnx", "B")
    session, scans = onnxruntime.InferenceSession(tmp_path / "m.onnx"), on("B", 9, 3)
    inputs = {session.get_inputs()[0].name: scans.values.astype(np.float32)}
    raw, widths = session.run(["raw", "half_widths"], inputs)
    np.testing.assert_allclose(raw, fleet.predict(scans).raw, atol=1e-3)
    np.testing.assert_allclose(widths[:, 0], half_widths(fleet, scans), atol=1e-2)


@pytest.mark.parametrize("name", ["adjusted", "ann", "auto", "baseline", "network", "pls"])
def test_a_released_model_takes_any_correction_as_heads(name):
    old, scans = edgenir.load(RELEASED / f"{name}.enir"), edgenir.read(RELEASED / "scans.csv")[:3]
    rows = old.aligner_for(scans)(scans.values)
    terms = Terms(old.manifest, rows)
    features, random = terms.of(0), np.random.default_rng(0)
    given = {term: random.normal(size=rows.shape[1]) for term, rows in features.items()}
    expected = standard_error(old.targets[0]) * sum(features[term] @ given[term] for term in given)
    found = Terms(old.manifest._replace(heads=terms.heads({0: given})), rows)
    np.testing.assert_allclose(found.values(0) - terms.values(0), expected, atol=1e-4)

    values = old.predict(scans).raw[:, 0] + 2 * old.targets[0].interval.margin
    model = update(old, scans.replace(columns={old.targets[0].name: values}))
    assert set(model.predict(scans).statuses) == {"ok"}
    assert np.abs(model.predict(scans).raw[:, 0] - values).max() < old.targets[0].interval.margin


def test_only_the_numbers_with_values_change():
    data = mixtures(80)
    kinds = np.where(column(data, "water") > 20, "wet", "dry")
    data = data.replace(columns={**data.columns, "kind": kinds})
    old = train(data, ["kind", "water", "fat"], method="pls", steps="raw")
    routine = on("A", 10, 1)
    model = update(old, routine.replace(columns={"fat": routine.columns["fat"]}))
    moved = model.predict(data).raw - old.predict(data).raw
    assert np.abs(moved[:, :3]).max() < 1e-9 and moved[:, 3].mean() == pytest.approx(2, abs=0.4)
    assert model.targets[0] == old.targets[0]
    assert model.targets[1].interval.margin >= old.targets[1].interval.margin
    # Nothing shows that the class is right on changed scans.
    assert set(update(old, new_season(10, 1)).predict(new_season(9, 2)).statuses) == {"outlier"}


def test_a_joined_model_with_a_calculated_target_follows_too():
    parts = [
        train(mixtures(60), name, method="pls", steps=steps)
        for name, steps in [("fat", "raw"), ("water", "snv")]
    ]
    old = join(*parts, calculate=["dry=100*fat/(100-water)"])
    model, later = update(old, new_season(20, 1)), new_season(99, 2)
    results = model.predict(later)
    fat, water, dry = results.raw.T
    assert (results.statuses == "ok").mean() > 0.9 and rmse(model, later) < 0.6
    np.testing.assert_allclose(dry, 100 * fat / (100 - water))


def test_exported_records_feed_the_command(fat_model_file, tmp_path):
    data = relabelled(mixtures(6, 1), 1, 2)
    for at, name in enumerate(data.samples):
        device = f"sim:{write_table(tmp_path / 'scan.csv', data[[at]])}"
        edgenir_cli("scan", fat_model_file, "--device", device, "--sample", name, "--repeat", 2)
    for name, fat in list(zip(data.samples, data.columns["fat"], strict=True))[:4]:
        edgenir_cli("records", "attach", "--sample", name, "--value", f"fat={fat}")
    (tmp_path / "routine.csv").write_text(edgenir_cli("records", "export").stdout)
    new = tmp_path / "new.enir"
    for parent in (fat_model_file, new):
        run = edgenir_cli("update", parent, tmp_path / "routine.csv", "-o", new)
        assert run.exit_code == 0 and "(n = 4)" in run.stderr, run.stderr
    assert rmse(edgenir.load(new), data) < 0.5
    assert "S1-3" in new.with_suffix(".html").read_text()


def test_the_report_judges_each_sample_by_earlier_ones_only(fat_model):
    data = on("A", 12, 1)
    model = update(fat_model, data)
    (review,), (early,) = model.reviews, update(fat_model, data[:6]).reviews
    np.testing.assert_allclose(review.after[:6], early.after)
    assert review.after[0] == pytest.approx(review.before[0])
    assert list(report(model).figures()) == ["fat: Errors in order"]


def test_repeats_are_one_sample_and_a_later_days_replace_the_earlier(fat_model):
    data = mixtures(2, 1, scans=3)
    days = ["2026-05-01T10:00"] * 4 + ["2026-05-03T10:00"] * 2
    dated = data.replace(columns={**data.columns, "time": days})
    assert update(fat_model, data).reviews[0].names == ["S1-0", "S1-1"]
    kept = update(fat_model, dated).manifest.history
    np.testing.assert_allclose(kept.scans, data.values[[0, 1, 2, 4, 5]], rtol=1e-6)
    assert kept.samples.tolist() == [0, 0, 0, 1, 1]


def test_a_bad_scan_is_left_out_and_named(heard, fat_model):
    model = update(fat_model, with_spoilt_scan(mixtures(3, 1), 1))
    assert model.reviews[0].names == ["S1-0", "S1-2"] and "S1-1" in heard[0]


def test_an_adulterants_limits_rise_with_its_interval(fat_model):
    target = fat_model.targets[0]._replace(adulterant=True, detection=Detection(1.0, 2.0, 12))
    old = edgenir.Model.of(fat_model.manifest._replace(targets=(target,)))
    (new,) = update(old, on("A", 3, 1)).targets
    wider = new.interval.margin / target.interval.margin
    assert wider > 1 and new.detection == pytest.approx((wider, 2 * wider, 12))


def test_samples_of_one_level_do_not_flatten_the_model(fat_model, caplog):
    """A standardised product: the laboratory gets only samples near the specification."""
    pool, others = mixtures(3000, 5), mixtures(200, 6)
    fat = column(pool, "fat")
    routine = pool[np.argsort(np.abs(fat - np.median(fat)))[:60]]
    routine = routine.replace(columns={**routine.columns, "fat": [f"{np.median(fat) + 1}"] * 60})
    new = update(fat_model, routine)
    assert "only its bias is corrected" in caplog.text
    before, after = (each.predict(others).raw[:, 0] for each in (fat_model, new))
    np.testing.assert_allclose(after - before, 1, atol=0.3)
    assert new.targets[0].interval.margin >= fat_model.targets[0].interval.margin


def test_values_that_run_against_the_model_are_refused(fat_model):
    with pytest.raises(InputError, match="falls as the model's rises"):
        update(fat_model, relabelled(mixtures(20, 1), -1, 35))


@pytest.mark.parametrize("correct", [update, adjust])
@pytest.mark.parametrize("count", [12, 60])
def test_values_in_the_wrong_rows_are_refused(fat_model, correct, count):
    for seed in range(3):
        scans = mixtures(count, seed + 1)
        mixed_up = np.random.default_rng(seed).permutation(scans.columns["fat"]).tolist()
        with pytest.raises(InputError, match="does not follow the scans"):
            correct(fat_model, scans.replace(columns={**scans.columns, "fat": mixed_up}))


def test_the_report_has_a_column_of_instruments_only_if_they_are_named(fat_model, fleet):
    for model, named in [(update(fat_model, mixtures(3, 1)), False), (fleet, True)]:
        samples = report(model).page.sections[0].blocks[-1]
        assert ("Instrument" in samples.header) == named
        assert {len(row) for row in samples.rows} == {len(samples.header)}


def test_the_file_keeps_no_samples_name(fat_model):
    first = update(fat_model, mixtures(6, 1))
    assert not any(edgenir.Model(first.content).manifest.history.names)
    names = update(first, mixtures(2, 2)).reviews[0].names
    assert names[-3:] == ["earlier sample 6", "S2-0", "S2-1"]


def test_training_scans_neither_narrow_the_interval_nor_hide_a_bias(heard):
    calibration, routine = mixtures(60), relabelled(mixtures(15, seed=1), 1, 2)
    model = train(calibration, "fat", method="pls", steps="raw", n_components=20)
    with pytest.raises(InputError, match="trained on all of these scans"):
        update(model, calibration)
    columns = {"fat": [*calibration.columns["fat"], *routine.columns["fat"]]}
    both = edgenir.Spectra(
        AXIS, np.vstack([calibration.values, routine.values]), "nm", "absorbance", columns=columns
    )
    later = mixtures(20, seed=2)
    for correct in (update, adjust):
        found, wanted = correct(model, both), correct(model, routine)
        np.testing.assert_allclose(found.predict(later).raw, wanted.predict(later).raw)
        assert found.targets[0].interval == wanted.targets[0].interval
    assert "Left out 60 of 75 samples that the model was trained on." in heard


def test_a_model_that_cannot_know_its_training_scans_keeps_its_interval():
    calibration = mixtures(60)
    model = train(calibration, "fat", method="pls", steps="raw", n_components=20)
    model = edgenir.Model.of(model.manifest._replace(fingerprints=None))
    updated = update(model, calibration)
    assert updated.targets[0].interval.margin == model.targets[0].interval.margin


@pytest.mark.parametrize("correct", [update, adjust])
@pytest.mark.parametrize("fingerprints", [True, False])
def test_a_model_is_not_validated_on_the_scans_that_corrected_it(fat_model, correct, fingerprints):
    if not fingerprints:
        fat_model = edgenir.Model.of(fat_model.manifest._replace(fingerprints=None))
    routine = relabelled(mixtures(45, seed=1), 1, 2)
    model = correct(correct(fat_model, routine[:12]), routine[:20])
    assert model.adjustment.endswith(("20 laboratory samples", "20 samples"))
    for each in (model, join(model, train(mixtures(40, seed=3), "water", method="pls"))):
        with pytest.raises(InputError, match="trained or corrected on"):
            validate(each, routine[:20], "fat")
        metrics = validate(each, routine, "fat").scores[0].metrics
        assert metrics["scans"] + metrics["refused"] == 25


def test_a_lone_value_that_makes_the_interval_useless_is_pointed_out(fat_model, heard):
    update(fat_model, relabelled(mixtures(1, seed=1), 1, 1))
    assert not heard
    update(fat_model, relabelled(mixtures(1, seed=1), 1, 9))
    assert "spans the model's whole range" in heard[0]


@pytest.mark.parametrize("form", [None, "S{0}_{1}"])
def test_repeats_that_share_no_name_are_one_sample(fat_model, form):
    named = relabelled(mixtures(12, seed=1, scans=4), 1, 2)
    names = form and [form.format(*divmod(row, 4)) for row in range(48)]
    unnamed = named.replace(samples=names, columns={"fat": named.columns["fat"]})
    found, wanted = update(fat_model, unnamed), update(fat_model, named)
    assert found.adjustment == "updated from 12 laboratory samples"
    assert found.targets[0].interval == wanted.targets[0].interval


@pytest.mark.parametrize("names", ["the same", "dated"])
@pytest.mark.parametrize("day_by_day", [False, True])
def test_samples_that_are_scanned_daily_count_once(fat_model, names, day_by_day):
    checks, days = relabelled(mixtures(6, seed=1), 1, 2), np.repeat(np.arange(10), 6)
    daily = checks[np.tile(np.arange(6), 10)]
    labels = list(daily.samples)
    if names == "dated":
        labels = [f"{day} May, {name}" for day, name in zip(days, labels, strict=True)]
    daily = daily.replace(
        values=daily.values + np.random.default_rng(0).normal(0, 5e-4, daily.values.shape),
        samples=labels,
        columns={"fat": daily.columns["fat"], "time": [f"2026-05-{day + 1:02}" for day in days]},
    )
    model = fat_model
    for rows in np.split(np.arange(60), 10 if day_by_day else 1):
        model = edgenir.Model(update(model, daily[rows]).content)
    assert model.adjustment == "updated from 6 laboratory samples"
    assert model.targets[0].interval == update(fat_model, daily[-6:]).targets[0].interval
    assert max(model.manifest.history.name_codes) < 256


def test_a_sample_on_several_instruments_is_left_out_from_all(monkeypatch):
    """With one draw, the process is plain generalised least squares."""
    random, samples = np.random.default_rng(0), np.tile(np.arange(4), 2)
    monkeypatch.setattr(correction, "_NOISE", (0, 0))
    monkeypatch.setattr(correction, "_OWN_NOISE", (0.2, 0.2))
    errors, instruments = random.normal(size=8), np.eye(2)[np.arange(8) // 4]
    found = correction.fit_correction(
        {"bias": np.ones((8, 1))}, errors, instruments, {"bias": (2, 2)}, samples
    )
    covariance = 2 + 2 * instruments @ instruments.T + 0.8 * (samples[:, None] == samples)
    covariance += 0.2 * np.eye(8)
    own, others = samples == 1, samples != 1
    weights = np.linalg.solve(covariance[others][:, others], errors[others])
    np.testing.assert_allclose(found.left_out[own], covariance[own][:, others] @ weights)


def test_the_same_samples_on_many_instruments_keep_the_interval_honest(fat_model):
    ring = relabelled(mixtures(6, seed=1), 1, 2)[np.tile(np.arange(6), 8)]
    noise = np.random.default_rng(0).normal(0, 1e-4, ring.values.shape)
    ring = ring.replace(values=ring.values + noise, instruments=np.repeat(list("ABCDEFGH"), 6))
    model = update(fat_model, ring)
    later = relabelled(mixtures(200, seed=2), 1, 2).replace(instruments=["A"] * 200)
    assert model.targets[0].interval.margin >= fat_model.targets[0].interval.margin
    assert model.predict(later).covers(model.targets[0], column(later, "fat")).mean() > 0.9
