"""Products as laboratories have them. All spectra but Tecator's are simulated."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sklearn.model_selection import KFold

import edgenir
from edgenir.inference.calculated import evaluate
from edgenir.modelfile.manifest import Target
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_models import Calibrator, adjust, explain, export, join, train, update, validate
from edgenir_models.products.formulas import parse_formulas
from edgenir_models.products.suspects import robust_fit
from tests.helpers import AXIS, codes, column, edgenir_cli, mixtures, write_table

QUICK = {"method": "pls", "steps": "raw", "n_components": 5}
DRY = "dry fat (%) = 100 * fat / (100 - water)"
NEW = mixtures(400, seed=9)


def with_values(spectra, **values):
    cells = {name: ["" if np.isnan(v) else str(v) for v in each] for name, each in values.items()}
    return spectra.replace(columns={**spectra.columns, **cells})


def with_band(spectra, rows, height=0.05):
    values = spectra.values.copy()
    values[rows] += height * np.exp(-(((AXIS - 1330) / 30) ** 2))
    return spectra.replace(values=values)


def ragged(spectra):
    fat, water = column(spectra, "fat"), column(spectra, "water")
    fat[:25], water[35:] = np.nan, np.nan
    return with_values(spectra, fat=fat, water=water)


def dry_fat(spectra):
    return 100 * column(spectra, "fat") / (100 - column(spectra, "water"))


def graph_outputs(model, path, scans):
    export(model, path)
    session = onnxruntime.InferenceSession(str(path))
    rows = scans.values.astype(np.float32)[:, None]
    found = [session.run(["predictions", "half_widths"], {"spectrum": row}) for row in rows]
    return np.array(found)[:, :, 0].swapaxes(0, 1)


@pytest.fixture(scope="module")
def product():
    targets, limits = ["fat", "water"], ["dry fat<=25"]
    return train(mixtures(120), targets, calculate=[DRY], limits=limits, name="mix", **QUICK)


def test_each_target_learns_from_all_its_values():
    data = ragged(mixtures(70))
    fitted = Calibrator(**QUICK).fit(data, ["fat", "water"])
    assert [each["samples"] for each in fitted.metrics_.values()] == [45, 35]
    assert np.isfinite(fitted.cv_predictions_).sum(axis=0).tolist() == [45, 35]
    assert not fitted.model_.checks.parts
    for at, name in enumerate(["fat", "water"]):
        alone = train(data, name, **QUICK).predict(NEW).raw[:, 0]
        assert fitted.model_.predict(NEW).raw[:, at] == pytest.approx(alone)


def test_a_calculated_target_is_scored_over_the_folds_of_its_inputs():
    data = with_values(mixtures(90), batch=np.arange(90) % 3)
    found = Calibrator(calculate=["twice = 2 * fat"], **QUICK).fit(data, "fat").metrics_
    fat, twice = (found[name]["over_folds"]["rmse"] for name in ("fat", "twice"))
    assert [twice["low"], twice["high"]] == pytest.approx([2 * fat["low"], 2 * fat["high"]])


def test_explain_names_the_inputs_of_a_calculated_target(product):
    with pytest.raises(InputError, match="Explain its inputs: fat, water"):
        explain(product, NEW, targets=["dry fat"])


def test_a_target_refuses_a_season_that_it_has_no_values_for():
    data = with_band(mixtures(80), slice(40))
    fat = np.where(np.arange(80) < 40, np.nan, column(data, "fat"))
    model = train(with_values(data, fat=fat), ["water", "fat"], **QUICK)
    assert set(model.predict(with_band(NEW, slice(None))).statuses) == {"outlier"}
    assert np.mean(model.predict(NEW).statuses == "ok") > 0.9


@pytest.mark.parametrize(
    "steps", [("raw", "snv"), ("crop:low=1100:high=1300", "snv"), ("msc", "crop:low=1300,msc")]
)
def test_a_joined_model_answers_and_refuses_as_its_parts_do(steps, tmp_path):
    parts = [
        train(mixtures(50, seed), name, method="pls", steps=own)
        for seed, (name, own) in enumerate(zip(["fat", "water"], steps, strict=True))
    ]
    joined, scans = join(*parts), with_band(NEW[:60], slice(30), np.linspace(0, 0.1, 30)[:, None])
    results, own = joined.predict(scans), [part.predict(scans) for part in parts]
    assert results.raw == pytest.approx(np.hstack([each.raw for each in own]))
    ok = (own[0].statuses == "ok") & (own[1].statuses == "ok")
    assert ok.any() and not ok.all()
    assert not (results.statuses == "ok")[~ok].any()
    assert np.mean((results.statuses == "ok") == ok) > 0.95
    assert [joined.predict(scans[row])[0].status for row in range(60)] == list(results.statuses)
    assert "unlike-calibration" in codes(results[29])
    predictions, _ = graph_outputs(joined, tmp_path / "joined.onnx", scans)
    assert (np.isfinite(predictions[:, 0]) == (results.statuses == "ok")).all()
    with pytest.raises(InputError, match="training data"):
        validate(joined, mixtures(50, seed=1))


def test_classes_keep_their_screens_when_joined_and_calculated():
    data = mixtures(60)
    data = data.replace(
        columns={**data.columns, "kind": [*np.where(column(data, "fat") > 20, "rich", "lean")]}
    )
    kind, fat = train(data, "kind", **QUICK), train(data, "fat", **QUICK)
    joined = join(kind, fat, calculate=["rest = 100 - fat"])
    (_, was), (_, now) = kind.targets[0].class_screens[0], joined.targets[0].class_screens[0]
    assert joined.predict(NEW).table()[0][5 + now] == pytest.approx(
        kind.predict(NEW).table()[0][5 + was]
    )
    assert joined.targets[2].interval.margin == pytest.approx(fat.targets[0].interval.margin, 0.2)
    with pytest.raises(InputError, match="Two of the models give fat"):
        join(fat, joined)


def test_a_calculated_target_has_its_own_interval_limit_and_graph(product, tmp_path):
    results = product.predict(NEW)
    fat, water, dry = results.raw.T
    assert dry == pytest.approx(100 * fat / (100 - water))
    assert product.predict(NEW[0])[0].predictions["dry fat"].value == pytest.approx(dry[0])
    assert 0.92 < results.covers(product.targets[2], dry_fat(NEW)).mean() < 0.995
    assert set(results.verdicts()) == {"pass", "fail", "inconclusive"}
    columns = product.predict(NEW[:20]).columns()
    predictions, widths = graph_outputs(product, tmp_path / "mix.onnx", NEW[:20])
    assert predictions[:, 2] == pytest.approx(columns["dry fat"], abs=0.01, nan_ok=True)
    wanted = columns["dry fat_high"] - columns["dry fat"]
    assert widths[:, 2] == pytest.approx(wanted, abs=0.01, nan_ok=True)


def test_the_interval_allows_for_correlated_errors():
    def opposed(spectra, seed):
        error = np.random.default_rng(seed).normal(0, 1.5, len(spectra))
        fat, water = column(spectra, "fat") + error, column(spectra, "water") - error
        return with_values(spectra, fat=fat, water=water)

    formulas, new = ["sum = fat + water", "gap = fat - water"], opposed(NEW, 1)
    model = train(opposed(mixtures(150), 0), ["fat", "water"], calculate=formulas, **QUICK)
    fat, _, total, gap = (target.interval.margin for target in model.targets)
    assert total < 0.5 * fat and gap > 1.7 * fat
    apart = [train(opposed(mixtures(150), 0), name, **QUICK) for name in ("fat", "water")]
    for each in (model, join(*apart, calculate=formulas)):
        for target, sign in zip(each.targets[2:], (1, -1), strict=True):
            references = column(new, "fat") + sign * column(new, "water")
            assert each.predict(new).covers(target, references).mean() > 0.9


def test_a_calculated_target_follows_an_adjustment_of_its_inputs(product):
    def drifted(spectra, seed):
        noise = np.random.default_rng(seed).normal(2, 1, len(spectra))
        return with_values(spectra, fat=column(spectra, "fat") + noise)

    adjusted, new = adjust(product, drifted(mixtures(60, 5), 0)), drifted(NEW, 1)
    results = adjusted.predict(new)
    assert abs(np.mean(results.raw[:, 2] - dry_fat(new))) < 0.5
    assert results.covers(adjusted.targets[2], dry_fat(new)).mean() > 0.9


def test_random_formulas_equal_pythons_arithmetic():
    random, values = np.random.default_rng(0), {"fat": 3.7, "fat free": 8.9, "H2O": 0.31}

    def text(depth):
        if not depth:
            return random.choice([*values, "2.5", "1e2", "-7"])
        inner = f"{text(depth - 1)} {random.choice([*'+-*'])} {text(random.integers(depth))}"
        return random.choice([inner, f"({inner}) / fat", f"-({inner})"])

    for _ in range(100):
        written = python = f"fat + {text(3)}"
        for name in sorted(values, key=len, reverse=True):
            python = python.replace(name, repr(values[name]))
        (target,) = parse_formulas([f"x = {written.upper()}"], [*map(Target, values)])
        found = evaluate(target.formula, [values[name] for name in target.formula.inputs])
        assert found == pytest.approx(eval(python))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fat + water", "write it like"),
        ("fat = 2 * water", "already a target"),
        ("x = fat + ash", "ash is not one of the targets"),
        ("x = 0,5 * fat", "decimal point"),
        ("x = fat ** 9", "not plain arithmetic"),
        ("x = abs(fat)", "not plain arithmetic"),
        ("x = fat.real", "not plain arithmetic"),
        ("x = 2 + 2", "uses no target"),
        ("x = 1e999 * fat", "under 1e"),
        ("x = " + "(" * 11 + "fat" + ")" * 11, "more than 10 deep"),
        ("x = " + "-" * 280 + "fat", "more than 200"),
        ("x = fat" + " + 1" * 100, "longer than 300"),
        ("x = fat / (20 - water)", "may be zero"),
        ("x = fat - fat", "must change"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(product, text, cause):
    with pytest.raises(InputError, match=cause):
        join(product, calculate=[text])


def test_like_keeps_the_options_and_takes_changes(product, tmp_path):
    product.save(tmp_path / "old.enir")
    table, new = write_table(tmp_path / "data.csv", mixtures(120)), tmp_path / "new.enir"
    command = "train", table, "--like", tmp_path / "old.enir", "-o", new, "--no-report"
    assert edgenir_cli(*command).exit_code == 0
    again = edgenir.load(new)
    assert (again.name, again.manifest.input.signal) == ("mix", "absorbance")
    assert [t[:2] + t[6:7] for t in again.targets] == [t[:2] + t[6:7] for t in product.targets]
    assert again.predict(NEW).raw == pytest.approx(product.predict(NEW).raw)
    assert again.manifest.origin["parent"]["checksum"] == product.checksum
    edgenir_cli(*command, "--method", "knn", "--limit", "fat<=20")
    limits = [each.limit and each.limit.text for each in edgenir.load(new).targets]
    assert limits == ["fat <= 20", None, "dry fat <= 25"]
    edgenir_cli(*command, "--target", "water")
    assert [each.name for each in edgenir.load(new).targets] == ["water"]


def test_like_names_what_the_file_does_not_hold():
    with pytest.raises(InputError, match="Give --split"):
        Calibrator.like(train(mixtures(30), "fat", split=KFold(3), **QUICK))


def test_like_reads_what_it_can_from_a_released_file():
    files = (Path(__file__).parents[1] / "edge" / "released").rglob("*.enir")
    old = next(m for m in map(edgenir.load, sorted(files)) if m.manifest.origin["method"] == "pls")
    like = Calibrator.like(old)
    assert (like.method, like.name) == ("pls", old.name)
    assert " and ".join(like.limits) == " and ".join(t.limit.text for t in old.targets if t.limit)


def test_like_keeps_the_exclusions_in_a_table_that_was_sorted_and_cut(heard):
    def left_out(calibrator):
        return set(later.samples) - set(calibrator.calibration_.data.table.samples)

    data = mixtures(30)
    data = data.replace(columns={**data.columns, "farm": ["a"] * 29 + ["b"]})
    old = train(data, "fat", exclude=["S0-0,S0-1", "row 4", "row 5:fat", "farm=b"], **QUICK)
    later = mixtures(30)[:0:-1]
    again = Calibrator.like(old, exclude=["S0-9"]).fit(later)
    assert left_out(again) == {"S0-1", "S0-3", "S0-4", "S0-9"}
    assert any("still hold: S0-1, row 27, row 26:fat" in each for each in heard)
    assert left_out(Calibrator.like(again.model_).fit(later)) == left_out(again)
    assert not left_out(Calibrator.like(old, exclude=[""]).fit(later))


def test_exclusions_and_the_table_of_predictions(tmp_path):
    table, written = write_table(tmp_path / "data.csv", mixtures(40)), tmp_path / "held-out.csv"
    command = "train", table, "--target", "fat", "--target", "water", "--method", "pls"
    command += "-o", tmp_path / "m.enir", "--no-report", "--predictions"
    edgenir_cli(*command, written, "--exclude", "s0-0,row 3", "--exclude", "S0-5:FAT")
    rows = list(csv.DictReader(written.read_text().splitlines()))
    assert [(row["row"], row["sample"]) for row in rows[:2]] == [("2", "S0-1"), ("4", "S0-3")]
    assert [row["sample"] for row in rows if not row["fat_predicted"]] == ["S0-5"]
    rmse = np.sqrt(np.mean([float(row["water_error"]) ** 2 for row in rows]))
    assert rmse == pytest.approx(edgenir.load(tmp_path / "m.enir").targets[1].metrics["rmse"])
    assert "no row matches" in edgenir_cli(*command, written, "--exclude", "S0-99").stderr
    assert "is another file" in edgenir_cli(*command, table).stderr


def test_four_of_five_planted_errors_are_named():
    data, counts = Dataset.from_table(edgenir.load_tecator(), ["fat"]), []
    for seed in range(10, 16):
        planted = np.random.default_rng(seed).choice(np.unique(data.groups), 5, replace=False)
        values = data.references.copy()
        _, b, c, d, e = (values[data.groups == group][0, 0] for group in planted)
        for group, wrong in zip(planted, [0, c, b, d + 3, e - 2.5], strict=True):
            values[data.groups == group] = wrong
        named = {each.sample for each in robust_fit(replace(data, references=values)).suspects()}
        wanted = {data.name_of(np.argmax(data.groups == group)) for group in planted}
        counts.append(len(named & wanted))
        assert len(named - wanted) <= 2
    assert np.median(counts) >= 4 and min(counts) >= 3


def test_the_report_describes_each_side_of_a_test_split():
    data = mixtures(50)
    fat = column(data, "fat")
    fat[0] = np.nan
    data = with_values(data, fat=fat)
    data = data.replace(columns={**data.columns, "split": ["train"] * 35 + ["test"] * 15})
    report = Calibrator(cv="column", exclude=["S0-1"], **QUICK).fit(data, "fat").report()
    facts, table, _ = next(each for each in report.page.sections if each.heading == "Data").blocks
    assert {("left out", "2 scans"), ("for testing only", "15 scans")} <= set(facts.pairs)
    assert [row[2:6] for row in table.rows] == [
        ["fitted", 33, 33, f"{fat[2:35].min():.4g}"],
        ["test", 15, 15, f"{fat[35:].min():.4g}"],
    ]
    assert {"fat: Error against components", "Checks: Scores", "Checks: Loadings"} < {
        *report.figures()
    }


def honeys(count, seed, centres):
    """Simulated: a third are pure, and the others hold 5 to 30 % of a syrup with one band."""
    spectra, random = mixtures(count, seed), np.random.default_rng(seed)
    kinds = np.resize(["pure", *centres], count)
    levels = np.where(kinds == "pure", 0, random.uniform(5, 30, count).round(1))
    bands = [np.exp(-(((AXIS - centres.get(kind, 0)) / 25) ** 2)) for kind in kinds]
    spectra = spectra.replace(values=spectra.values + 0.002 * levels[:, None] * bands)
    return with_values(spectra.replace(columns={"kind": list(kinds)}), syrup=levels)


def test_authenticity_kind_and_level_in_one_answer():
    known = {"rice": 1100, "beet": 1330}
    data, new = honeys(90, 0, known), honeys(30, 1, known)
    levels = column(data, "syrup")
    levels[1:20:3] = np.nan
    model = train(
        with_values(data, syrup=levels),
        ["kind", "syrup"],
        method="pls",
        steps="raw",
        adulterants=["syrup"],
        authentic="kind=pure",
    )
    found, mixed = model.predict(new).columns(), column(new, "syrup") > 0
    assert np.mean(found["kind"] == new.columns["kind"]) > 0.85
    assert set(found["authenticity"][mixed]) == {"atypical"}
    assert found["syrup"][mixed] == pytest.approx(column(new, "syrup")[mixed], abs=2)
    unknown = model.predict(honeys(2, 2, {"corn": 1540}))[1]
    assert (unknown.verdict, unknown.predictions["syrup"].value) == ("fail", None)


def test_an_update_measures_how_the_errors_now_go_together():
    def together(spectra, seed):
        error = np.random.default_rng(seed).normal(0, 1, len(spectra))
        fat, water = column(spectra, "fat") + error, column(spectra, "water") + error
        return with_values(spectra, fat=fat, water=water)

    model = train(mixtures(80), ["fat", "water"], calculate=["sum = fat + water"], **QUICK)
    updated, new = update(model, together(mixtures(40, 5), 0)), together(NEW, 1)
    fat, water, total = (target.interval.margin for target in updated.targets)
    assert 0.9 * (fat + water) < total < 1.01 * (fat + water)
    references = column(new, "fat") + column(new, "water")
    assert updated.predict(new).covers(updated.targets[2], references).mean() > 0.9


def test_a_joined_formulas_range_reaches_its_inputs_ends(fat_model):
    low, high = fat_model.targets[0].calibrated
    lean = join(fat_model, calculate=["lean = 100 - fat"]).targets[1]
    assert lean.calibrated == pytest.approx((100 - high, 100 - low))


def test_honest_high_values_of_a_skewed_constituent_are_not_suspect():
    """Simulated: the laboratory's error is 8 % of the value."""
    random, scans = np.random.default_rng(4), mixtures(150, 4)
    level = random.lognormal(0, 1, 150)
    laboratory, slip = level * random.normal(1, 0.08, 150), np.argsort(level)[75]
    laboratory[slip] += 2
    values = scans.values + 0.01 * level[:, None] * np.exp(-(((AXIS - 1100) / 20) ** 2))
    found = Calibrator("pls", steps="raw").fit(scans.replace(values=values), laboratory)
    assert [suspect.sample for suspect in found.suspects_] == [scans.samples[slip]]
