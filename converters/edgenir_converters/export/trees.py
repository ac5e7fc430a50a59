"""Exports a head that holds trees, so that every scan takes the branches that it takes here.

A tree's answer jumps at each threshold, so the least rounding on the way to it can change the
answer by any amount. The steps before it are therefore written in float64, as the device runs them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from edgenir import operators as op
from edgenir_converters.export.emitters import emit_chain
from edgenir_converters.export.onnx_builder import OnnxBuilder
from edgenir_converters.export.tensors import Rows, Tensor
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats


def has_trees(chain: Sequence[op.Operator]) -> bool:
    return any(map(_is_trees, chain))


def emit_trees(chain: Sequence[op.Operator], spectra: Rows, typical: Floats) -> tuple[Rows, Floats]:
    """Add a chain that ends in trees to an ONNX graph.

    Unlike `emit_chain` it starts from the spectra, so `chain` begins with the model's front.
    """
    if not isinstance(spectra.builder, OnnxBuilder):
        raise ModelError("TFLite has no operator for trees. Export it as .onnx.")
    _require_reproducible(chain)
    builder = _Float64Builder(spectra.builder)
    change, typical = emit_chain(chain, builder.widened(spectra).change_from(typical), typical)
    return builder.narrowed(change), typical


def _is_trees(operator: op.Operator) -> bool:
    return isinstance(operator, op.Network) and b"TreeEnsemble" in operator.graph


def _require_reproducible(chain: Sequence[op.Operator]) -> None:
    for position, operator in enumerate(chain):
        if not (isinstance(operator, op.Network) and _is_trees(operator)):
            continue
        steps = [step for step in chain[:position] if not _only_picks(step)]
        if any(isinstance(step, op.Scalogram | op.StridedScalogram | op.Network) for step in steps):
            raise ModelError(
                "A graph cannot repeat the rounding of the CWT before these trees, so it would "
                "give other answers, and no file is written. Use the model file itself."
            )
        # XGBoost tests x < threshold, where scikit-learn tests x <= threshold.
        if steps and b"BRANCH_LT" in operator.graph:
            raise ModelError(
                "XGBoost puts its thresholds on training values. After preprocessing, rounding a "
                "scan to the graph's float32 input changes the answer, so no file is written. Use "
                "the model file itself, scikit-learn's boosted trees, or no preprocessing."
            )


def _only_picks(step: op.Operator) -> bool:
    picks = isinstance(step, op.Resample) and len(step.points) == 1 and (step.weights == 1).all()
    return bool(picks) or isinstance(step, op.Flatten)


class _Float64Builder(OnnxBuilder):
    """Adds float64 nodes to the graph of another builder."""

    def __init__(self, outer: OnnxBuilder) -> None:
        self._outer, self._graph, self._opsets = outer, outer._graph, outer._opsets

    def widened(self, rows: Tensor) -> Tensor:
        return self._node("Cast", [rows], rows.shape, to=TensorProto.DOUBLE)

    def narrowed(self, rows: Tensor) -> Tensor:
        return self._outer._node("Cast", [rows], rows.shape, to=TensorProto.FLOAT)

    def _name(self, operand: Any) -> str:
        if isinstance(operand, Tensor | list):
            return super()._name(operand)
        name = f"c{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array(operand, float), name))
        return name

    def correlate(self, rows: Tensor, kernels: Floats) -> Tensor:
        """ONNX Runtime has no convolution in float64."""
        (points,), (count, length) = rows.shape, kernels.shape
        padded = self._node("Pad", [rows, [0, length // 2] * 2], [points + length - 1])
        windows = np.arange(points)[:, None] + np.arange(length)
        taken = self.take(padded, windows.ravel().tolist()).reshaped(points, length)
        return self.transpose(self._node("MatMul", [taken, kernels.T], (points, count)))

    def embed(self, rows: Tensor, network: op.Network, width: int) -> Tensor:
        return self.widened(self._outer.embed(self.narrowed(rows), network, width))
