"""Runs the manual's commands and examples, page by page, on simulated data."""

import re
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

import edgenir
from edgenir.cli.main import main
from edgenir_converters.deep import keras
from edgenir_models.methods import find_method
from edgenir_models.methods.base import options_of
from edgenir_models.training import train
from tests import fruit
from tests.helpers import AXIS, column, edgenir_cli, mixtures, write_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^(?: {4})?edgenir (?=[a-z]+\b)(?:.*\\\n)*.*|^```python\n([^`]+)```", re.M)
PROSE = re.compile(r"^```.*?^```|^(?! {4})([^\n]+)", re.M | re.S)
# These wait for hardware or never end, so only their options are checked.
ENDLESS = re.compile(r"^(hub|kiosk|sync|weigh) |--camera|--noise ")
OUTPUTS = ("-o", "--predictions")
SHORTER = {"--epochs": "2", "--candidates": "2", "--trials": "1", "--y-randomisation": "2"}


def examples(page):
    text = PROSE.sub(lambda found: "" if found[1] else found[0], page.read_text())
    return list(EXAMPLE.finditer(text))


def table(seed):
    spectra = mixtures(40, seed)
    fat, water = spectra.columns["fat"], spectra.columns["water"]
    columns = {
        **spectra.columns,
        **dict.fromkeys(("protein", "syrup"), fat),
        "moisture": water,
        "water": ["0"] * 20 + water[20:],
        "grade": [str(1 + int(float(each) // 12)) for each in fat],
        "authenticity": ["pure" if float(each) < 20 else "mixed" for each in fat],
        "kind": ["pure" if float(each) < 20 else "rice" for each in fat],
        "instrument": [f"unit {seed}"] * 40,
    }
    return spectra.replace(columns=columns)


def make_spectra(name):
    other = name in ("test.csv", "march.csv", "lab-samples.csv")
    write_table(Path(name), table(seed=int(other)))


def make_model(name):
    target = "protein" if "wheat" in name else "fat"
    if name in ("protein.enir", "moisture.enir"):
        train(table(0), Path(name).stem, method="pls").save(name)
        return
    model = train(table(0), target, method="pls", limits=[f"{target}<=20"], name="mince-fat")
    model.save(name)


def make_folder(name):
    Path(name).mkdir()
    spectra = mixtures(40)
    for row, sample in enumerate(spectra.samples):
        write_table(Path(name, f"{sample}.csv"), spectra[row].replace(columns={"id": [sample]}))


def make_network(name):
    layers = [keras.Input((len(AXIS), 1)), keras.layers.Flatten(), keras.layers.Dense(1)]
    network, data = keras.Sequential(layers), table(0)
    network.compile("sgd", "mse")
    network.fit(data.values, column(data, "protein"), verbose=0)
    network.save(name)


def make_picture(name):
    Path(name).parent.mkdir(exist_ok=True)
    cv2.imwrite(name, fruit.render()[0])


def make_sizes(name):
    make_picture("one.jpg")
    fruit.write_columns(Path(name), {"file": ["one.jpg"], "length_mm": [130]})


def make_routine_samples(name):
    """Scans in the records, and the laboratory's table for them."""
    data = table(1)
    write_table(Path("day.csv"), data)
    make_model("mince.enir")
    edgenir_cli("scan", "mince.enir", "--device", "sim:day.csv", "--count", len(data))
    fruit.write_columns(Path(name), {key: data.columns[key] for key in ("sample_id", "fat")})


MAKERS = {
    r"(graded|new|volumes)\.csv": lambda name: fruit.write_columns(
        Path(name), fruit.graded_fruit(45)
    ),
    r"laboratory\.csv": lambda name: fruit.write_columns(Path(name), table(0).columns),
    r"laboratory\.xlsx": make_routine_samples,
    r"sizes\.csv": make_sizes,
    r"temperatures\.csv": lambda name: write_table(Path(name), mixtures(6, 1, scans=3)),
    r"[\w-]+\.(csv|0)": make_spectra,
    r"[\w-]+\.enir": make_model,
    r"\w+\.keras": make_network,
    r"\w+\.jpg": make_picture,
    r"photos/": lambda name: make_picture(f"{name}a.jpg"),
    r"scans/": make_folder,
}


def provide(names):
    for name in names:
        for pattern, make in MAKERS.items():
            if re.fullmatch(pattern, name) and not Path(name).exists():
                make(name)


def run_command(line):
    command, _, output = line.replace("\\\n", " ").partition(" > ")
    _, name, *words = shlex.split(command, comments=True)
    provide(
        word for before, word in zip(["", *words], words, strict=False) if before not in OUTPUTS
    )
    if ENDLESS.search(f"{name} {' '.join(words)} "):
        main.get_command(None, name).make_context(name, words)
        return
    if name == "train" and "graded.csv" not in words:
        method = words[words.index("--method") + 1] if "--method" in words else "auto"
        for option in {"epochs", "candidates"} & set(options_of(find_method(method))):
            words += [f"--{option}", "2"]
    if name == "compare":
        words += ["--budget", "1"]
    provide(["mince.csv"])
    swaps = {**SHORTER, "--device": "sim:mince.csv"}
    words = [swaps.get(before, word) for before, word in zip(["", *words], words, strict=False)]
    run = edgenir_cli(name, *words)
    assert run.exit_code in (0, 3), f"{line}\n{run.output}"
    if output:
        Path(output.split()[0]).write_text(run.stdout)


def run_python(code, names):
    if re.match(
        r"import (edgenir|onnxruntime)|from (edgenir\.|edgenir_models import|sklearn)|kernel\.",
        code,
    ):  # others are fragments
        provide(re.findall(r'(?:read|load)\("(.+?)"', code))
        exec(code.replace('"fat", limits', '"fat", candidates=2, limits'), names)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = table(0)
    fitted = PLSRegression(4).fit(data.values, column(data, "protein"))
    names = {"fitted_pipeline": fitted, "scans": np.array(data.values[:1]), "edgenir": edgenir}
    for example in examples(page):
        run_python(example[1], names) if example[1] else run_command(example[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^:#)]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
