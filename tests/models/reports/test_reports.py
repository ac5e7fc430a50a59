import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import edgenir
from edgenir.description import alarm_sentences
from edgenir.formatting.report import shown
from edgenir_models import Calibrator, reports
from tests.helpers import column, edgenir_cli, json_lines, mixtures, write_table

DATA = mixtures(60)
PLS = ["--method", "pls", "--steps", "raw"]
AWKWARD = "<b>$\\x^$ &amp; 脂\x07"


class Report(HTMLParser):
    """What a reader sees: `text`, and the text inside the `plots`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.plots, self.links = [], "", [], []
        self.feed(html if isinstance(html, str) else html.read_text("utf-8"))
        self.text = re.sub(r"\s+", " ", self.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            svg = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            self.plots.append(" ".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.text += "" if self.lasttag == "style" else f" {data}"


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_table(tmp_path / "scans.csv", DATA)


def train_fat(table, *options):
    return edgenir_cli("train", table, "--target", "fat", *PLS, "-o", "fat.enir", *options)


def with_columns(**columns):
    return DATA.replace(columns={**DATA.columns, **columns})


def report_on(spectra, targets, **options):
    trained = (
        Calibrator(**{"method": "pls", "steps": "raw", **options})
        .fit(spectra, targets)
        .calibration_
    )
    return trained.model.targets, Report(reports.report(trained).html())


def test_train_reports_the_models_own_figures_and_what_was_left_out(table, tmp_path):
    write_table(table, with_columns(fat=["", *DATA.columns["fat"][1:]]))
    assert "Saved fat.html" in train_fat(table).stderr
    model, report = edgenir.load("fat.enir"), Report(tmp_path / "fat.html")
    metrics = model.targets[0].metrics
    low, high = (shown(metrics["over_folds"]["rmse"][end]) for end in ("low", "high"))
    for words in [
        f"RMSE {shown(metrics['rmse'])}",
        f"{low} to {high}",
        metrics["protocol"],
        "Left out 1 of 60 scans",
        "59 scans of 59 physical samples",
        "scans.csv",
        model.checksum,
    ]:
        assert words in report.text
    assert "is useless for" not in report.text
    assert any("Predicted fat" in text for text in report.plots)
    assert "script" not in report.tags
    assert all(link.startswith(("data:", "#")) for link in report.links)


def test_a_useless_model_is_called_useless_before_any_figure():
    _, report = report_on(with_columns(fat=DATA.columns["fat"][::-1]), "fat")
    assert report.text.index("is useless for fat") < report.text.index("RMSE")


def test_classes_get_their_confusion_matrix():
    grades = np.where(column(DATA, "fat") > 20, "rich", "lean")
    (target,), report = report_on(with_columns(grade=grades), "grade")
    for name, (lean, rich) in zip(target.classes, target.metrics["confusion"], strict=True):
        assert f"{name} {lean} {rich}" in report.text
    assert "called lean rich precision recall F1" in report.text


def test_an_adulterant_and_a_screen_get_their_limits_and_alarm_rates():
    levels = np.tile([0, 0, 2, 5], 15)
    bump = np.exp(-(((DATA.axis - 1330) / 20) ** 2))
    spiked = with_columns(adulterant=list(map(str, levels)))
    spiked = spiked.replace(values=DATA.values + 0.01 * levels[:, None] * bump)
    targets, report = report_on(spiked, "adulterant", authentic="adulterant=0")
    sentences = [sentence for target in targets for sentence in alarm_sentences(target)]
    assert len(sentences) == 4
    assert all(sentence in report.text for sentence in sentences)
    assert "from 30 blanks" in report.text


def test_a_screen_alone_has_a_report():
    (screen,), report = report_on(DATA, [], method="simca")
    assert alarm_sentences(screen)[0] in report.text
    assert "what it catches is unknown" in report.text


def test_the_precision_table_marks_the_one_that_is_used():
    trained = Calibrator(method="pls", steps="raw").fit(DATA, "fat").calibration_
    graphs = [{"precision": "float32", "gate": "passes"}, {"precision": "int8", "gate": "chosen"}]
    manifest = trained.model.manifest
    model = trained.model.of(manifest._replace(origin={**manifest.origin, "precisions": graphs}))
    html = reports.report(replace(trained, model=model)).html()
    assert "drift ratio" in html
    assert re.findall(r'marked">(\w+)<', html) == ["int8", "chosen"]


def test_users_text_stays_text_in_the_page_and_its_plots():
    grades = np.where(column(DATA, "fat") > 20, AWKWARD, "_lean")
    data = with_columns(grade=grades, **{AWKWARD: DATA.columns["fat"]})
    _, report = report_on(data, ["grade", AWKWARD], name="</title><script>")
    assert AWKWARD in report.text
    assert "script" not in report.tags
    assert any(f"Predicted {AWKWARD[:-1]}" in text for text in report.plots)
    assert any("_lean" in text for text in report.plots)


def test_a_report_replaces_only_an_earlier_report(table, tmp_path):
    (tmp_path / "fat.html").write_text("<p>My own notes</p>")
    for _ in range(2):
        assert "Saved fat-2.html, as fat.html is another file" in train_fat(table).stderr
    assert (tmp_path / "fat.html").read_text() == "<p>My own notes</p>"


@pytest.mark.parametrize("path", ["scans.csv", "no/such/folder.html"])
def test_a_bad_report_path_is_refused_before_training(table, tmp_path, path):
    assert train_fat(table, "--report", path).exit_code == 2
    assert list(tmp_path.iterdir()) == [table]


def test_a_report_never_costs_the_model(table, tmp_path, monkeypatch):
    assert not train_fat(table, "--report", "fat.enir").exit_code
    assert edgenir.load("fat.enir").name == "fat"
    (tmp_path / "fat.enir").unlink()
    monkeypatch.setattr(reports, "report", lambda *_: 1 / 0)
    run = train_fat(table)
    assert (run.exit_code, edgenir.load("fat.enir").name) == (0, "fat")
    assert "No report was written" in run.stderr


def test_no_report(table, tmp_path):
    train_fat(table, "--no-report")
    assert not list(tmp_path.glob("*.html"))


def test_compare_reports_its_ranking_and_tests(table, tmp_path):
    entries = ["--method", "pls,knn", "--steps", "raw", "--split", "kfold:6"]
    stress = ["--y-randomisation", 1, "--noise-stress", "--learning-curve"]
    run = edgenir_cli("compare", table, "--target", "fat", *entries, *stress, "--format", "json")
    (facts,), report = json_lines(run), Report(tmp_path / "scans.compare.html")
    for entry in facts["entries"]:
        assert f"{entry['method']} after raw {shown(entry['figures']['rmse'])}" in report.text
    assert f"knn after raw {shown(facts['pairs'][0]['paired_t_p'])}" in report.text
    for words in ["pls after raw has the lowest error", "y-randomisation", "Learning curve"]:
        assert words in report.text


def test_explain_prints_bands_and_reports_every_technique(table, tmp_path):
    train_fat(table, "--no-report")
    run = edgenir_cli("explain", "fat.enir", table)
    assert re.search(r"VIP +12[012]\d nm .* C-H second overtone: fat", run.stdout)
    assert re.search(r"Grad-CAM +Does not apply", run.stdout)
    report = Report(tmp_path / "fat.explain.html")
    for words in ["Beeswarm", "50 % threshold", "VIP along the spectrum", "this is not one"]:
        assert words in report.text
    wrong = edgenir_cli("explain", "fat.enir", table, "--target", "salt")
    assert (wrong.exit_code, "It has: fat" in wrong.stderr) == (1, True)
