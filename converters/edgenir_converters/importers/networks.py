"""Keras models, SavedModels and graph files, as a head that ends in a network."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edgenir.modelfile.manifest import Head
from edgenir.operators import Operator, run
from edgenir_converters.importers.graph_files import open_onnx, open_tflite
from edgenir_converters.importers.imported import Imported
from edgenir_converters.importers.proof import agree, mixed
from edgenir_converters.importers.scores import (
    SCORES_NOTE,
    are_probabilities,
    with_probabilities,
    with_softmax,
)
from edgenir_converters.importers.shapes import fit_shape, require_one_input
from edgenir_converters.importers.sources import GraphFile, SavedModel
from edgenir_converters.quantization.onnx_graph import simplified
from edgenir_devices.errors import EdgenirError, ModelError
from edgenir_devices.signals import Floats

_BATCH = 64


def import_graph_file(source: GraphFile, rows: Floats, to: str | None) -> Imported:
    if (source.format, to) == ("onnx", "tflite"):
        raise ModelError(
            "An ONNX graph cannot become TFLite. Leave out --to, or convert the Keras model or "
            "SavedModel that it came from."
        )
    try:
        open_file = open_onnx if source.format == "onnx" else open_tflite
        given, fit, names, classes, labeller = open_file(source.content, rows.shape[1:])
        _require_separate_scans([*fit.adapter, given], rows[:_BATCH])
        network = given
        if given.format == "onnx" and given.precision == "float32":
            network = replace(given, graph=simplified(given.graph))
    except EdgenirError:
        raise
    except Exception as error:  # the engines' errors share no narrower base
        raise ModelError(
            f"The {source.format} graph is damaged or does not run: {error}"
        ) from error
    if (source.format, to) == ("tflite", "onnx"):
        from edgenir_converters.importers.tracing import tflite_to_onnx

        network = tflite_to_onnx(network)
    chain, judge, notes = [*fit.adapter, network], given, {}
    if classes and not are_probabilities(run(chain, rows)):
        judge, notes = labeller or given, {"probabilities": SCORES_NOTE}
        chain = _following_labels(chain, [*fit.adapter, judge], rows)

    def answers(rows: Floats) -> Any:
        outputs = run([*fit.adapter, judge], rows)
        return outputs.argmax(axis=1) if classes else outputs

    heads = _head(chain, rows)
    return Imported(f"{source.format} graph", heads, answers, classes, notes, True, names)


def _following_labels(
    scores: list[Operator], judge: list[Operator], rows: Floats
) -> list[Operator]:
    """The scores as probabilities, or the labels alone if those come from a vote between pairs."""
    trials = np.concatenate([rows, mixed(rows)])
    named = run(judge, trials)
    chain = with_probabilities(scores, trials, named.argmax(axis=1))
    found = run(chain, trials)
    follows = found.shape == named.shape and (found.argmax(axis=1) == named.argmax(axis=1)).all()
    return chain if follows else with_softmax(judge, rows)


def _require_separate_scans(chain: list[Operator], rows: Floats) -> None:
    together, alone = run(chain, rows), np.vstack([run(chain, row[None]) for row in rows])
    if not agree(alone, together).all():
        raise ModelError(
            "The graph's answer for a scan is random, or depends on the other scans in its batch. "
            "In PyTorch, call eval() before exporting, and give recurrent and attention layers "
            "batch_first=True."
        )


def import_tensorflow(source: Any, rows: Floats, to: str | None) -> Imported:
    """Import a Keras model or a `SavedModel`."""
    from edgenir_converters.deep import quiet, tf
    from edgenir_converters.importers.tracing import joined_outputs, trace

    saved = isinstance(source, SavedModel)
    name = "SavedModel" if saved else "Keras"
    forward, declared = _serving(source.loaded) if saved else _calling(source, rows)
    fit = fit_shape(declared[1:], rows.shape[1:])

    def call(rows: Floats) -> Any:
        with quiet():
            return forward(run(fit.adapter, rows).astype(np.float32).reshape(-1, *fit.shape))

    def answers(rows: Floats) -> Floats:
        step = declared[0] or _BATCH
        batches = [rows[start : start + step] for start in range(0, len(rows), step)]
        return np.concatenate([joined_outputs(call(batch)) for batch in batches], dtype=float)

    try:
        example = call(rows[:1])
    except Exception as error:  # whatever its layers raise
        cause = " ".join(str(error).split())[:300]
        raise ModelError(f"The network does not run on one of the spectra: {cause}") from error
    names = sorted(example) if isinstance(example, dict) else getattr(source, "output_names", ())
    parts = zip(names or (), tf.nest.flatten(example), strict=False)
    names = [name for name, part in parts for _ in range(part.shape.num_elements())]
    heads = _head([*fit.adapter, trace(forward, fit.shape, to or "tflite", declared[0])], rows)
    return Imported(name, heads, answers, is_network=True, output_names=tuple(names))


def _head(chain: list[Operator], rows: Floats) -> list[Head]:
    return [Head(tuple(chain), tuple(range(run(chain, rows[:1]).size)))]


def _calling(model: Any, rows: Floats) -> tuple[Callable[[Any], Any], list[int | None]]:
    inputs = getattr(model, "inputs", None)
    if inputs is None:  # a subclassed model declares no input
        shape = (model.get_build_config() or {}).get("input_shape") or rows.shape
    else:
        require_one_input(len(inputs))
        shape = inputs[0].shape
    return lambda batch: model(batch, training=False), [None, *shape[1:]]


def _serving(loaded: Any) -> tuple[Callable[[Any], Any], list[int | None]]:
    from edgenir_converters.deep import tf

    if not loaded.signatures:
        raise ModelError("The SavedModel has no signature. Save it with model.export(FOLDER).")
    serve = loaded.signatures.get("serving_default") or next(iter(loaded.signatures.values()))
    inputs = serve.structured_input_signature[1]
    require_one_input(len(inputs))
    ((name, spec),) = inputs.items()
    shape = spec.shape.as_list()
    if shape[0] not in (None, 1):
        raise ModelError(f"The SavedModel takes {shape[0]} scans at once. Save it for any number.")
    return lambda batch: serve(**{name: tf.cast(batch, spec.dtype)}), shape
