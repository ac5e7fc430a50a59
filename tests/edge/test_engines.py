"""The TFLite engine. These need only the base install, and also run on tflite-runtime 2.14."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import edgenir
from edgenir.operators import Network
from edgenir_devices.errors import ModelError

GRAPHS = Path(__file__).with_name("graphs")
ANSWERS = dict(np.load(GRAPHS / "answers.npz"))
INPUTS = ANSWERS["inputs"]
RUNTIME = "ai_edge_litert" if find_spec("ai_edge_litert") else "tflite_runtime"


def network(precision, **fields):
    return Network("tflite", (GRAPHS / f"{precision}.tflite").read_bytes(), **fields)


@pytest.mark.parametrize(
    ("precision", "share_of_spread"),
    [
        ("float32", 1e-5),
        ("float16", 0.005),
        ("int8-weights", 0.05),
        ("int16-activations", 0.05),
        ("int8-mixed", 0.1),
        ("int8", 0.1),
    ],
)
def test_every_precision_gives_keras_answers(precision, share_of_spread):
    found, wanted = network(precision)(INPUTS), ANSWERS["keras"]
    np.testing.assert_allclose(found, wanted, atol=share_of_spread * wanted.std(), rtol=0)


def test_a_loop_with_int8_weights_gives_keras_answers():
    wanted = ANSWERS["recurrent"]
    np.testing.assert_allclose(network("recurrent")(INPUTS), wanted, atol=0.05 * wanted.std())


def test_an_input_out_of_range_has_no_answer_and_spoils_no_other():
    rows = INPUTS[:4].copy()
    rows[1, 0], rows[2, 0] = 1000, np.nan
    found = network("int8", input_range=(-5, 5))(rows)
    assert np.isnan(found[1:3]).all()
    np.testing.assert_array_equal(found[[0, 3]], network("int8")(rows[[0, 3]]))


def test_threads_share_a_network():
    shared = network("float32")
    with ThreadPoolExecutor(4) as pool:
        found = np.vstack(list(pool.map(shared, np.tile(INPUTS, (10, 1))[:, None])))
    np.testing.assert_allclose(found, np.tile(ANSWERS["keras"], (10, 1)), atol=1e-5)


def test_the_demo_model_predicts_the_bundled_test_scans():
    spectra = edgenir.read(str(files("edgenir_devices") / "data" / "tecator.csv"))
    unseen = spectra[np.array(spectra.columns["split"]) == "test"]
    errors = edgenir.load("demo").predict(unseen).raw[:, 0] - np.array(unseen.columns["fat"], float)
    assert np.sqrt(np.mean(errors**2)) < 2


def test_an_exported_graph_runs_on_the_bare_runtime():
    interpreter = import_module(f"{RUNTIME}.interpreter").Interpreter(
        str(GRAPHS / "exported.tflite")
    )
    runner = interpreter.get_signature_runner()
    found = [runner(spectrum=row[None, :16])["predictions"][0] for row in INPUTS]
    np.testing.assert_allclose(found, ANSWERS["model"], atol=1e-4)


@pytest.mark.parametrize(("kind", "said"), [("tflite", "could not load"), ("coreml", "No engine")])
def test_a_graph_that_cannot_be_loaded_gives_a_message(kind, said):
    with pytest.raises(ModelError, match=said):
        Network(kind, b"not a graph")(INPUTS)


def test_a_broken_runtime_names_the_way_to_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, f"{RUNTIME}.interpreter", None)
    with pytest.raises(ModelError, match="edgenir doctor"):
        network("float32")(INPUTS)
