"""From a trained network to the graph that ships."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from edgenir.operators import Network, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.cwt_fusion import fuse_cwt_conv
from edgenir_converters.importers.tracing import trace_keras
from edgenir_converters.quantization import gate
from edgenir_converters.quantization.selection import Quantized, select_precision
from edgenir_converters.quantization.variants import integer_input_range
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats
from edgenir_models.networks.fitting import Training
from edgenir_models.networks.rounding import tuned_for_int8
from edgenir_models.networks.teacher import spread_rows

TUNED = "int8, fine-tuned"
_GATE_ROWS = 200
_MENDABLE = 1.25  # fine-tuning has not been seen to take off more strain than this
_RATE_SHARE, _UPDATES_SHARE = 0.1, 0.25  # of the training's
_MAX_UPDATES = 600
_UNGATED = 1e6  # a tolerance that lets anything through


class Shipping:
    """`before` are the operators that come before the graph."""

    def __init__(self, training: Training, data: Dataset, held: Dataset) -> None:
        self._training, self._after = training, [training.outputs]
        self._scored = held[spread_rows(len(held), _GATE_ROWS)]
        peaks = [
            np.abs(batch).reshape(len(batch), -1).max(axis=1)
            for batch, _ in training.batches.unaugmented()
        ]
        rows = np.argsort(np.concatenate(peaks))[spread_rows(len(data), _GATE_ROWS)]
        self._calibration = data.spectra.values[rows]
        self.before, self._network = fuse_cwt_conv(training.inputs.chain, training.network)
        self._exact = trace_keras(self._network, "tflite")

    def graph(self, precision: str | None) -> Quantized:
        if precision is None:
            plain = self._ladder(self._exact)
            return self._with_tuned(plain) if could_win(plain.table) else plain
        try:
            return self._ladder(self._exact, precision=precision)
        except ModelError as error:
            if precision == "int8":
                tuned = self._with_tuned(self._ladder(self._exact, precision="float32"))
                if tuned.network.precision == precision:
                    return tuned
            raise ModelError(
                f"As {precision}, this network fails the precision gate or cannot be built. "
                "Leave out --precision to have one chosen."
            ) from error

    def _ladder(self, network: Any, **options: Any) -> Quantized:
        return select_precision(
            network, self.before, self._after, self._calibration, self._scored, **options
        )

    def _with_tuned(self, plain: Quantized) -> Quantized:
        """Adds a row for a fine-tuned copy in int8, which ships if it passes."""
        training, inputs = self._training, run(self.before, self._calibration)
        updates = int(_UPDATES_SHARE * training.epochs * training.batches.batches_per_epoch)
        copy = tuned_for_int8(
            self._network, inputs, _RATE_SHARE * training.rate, min(_MAX_UPDATES, updates)
        )
        try:  # the ladder would gate it against the copy, and not against the original
            network, (_, row) = self._ladder(copy, precision="int8", tolerance=_UNGATED)
        except ModelError:
            return plain
        drift_ratio, unseen_strain = self._strains(network, inputs)
        row = {**row, "precision": TUNED, "strain": round(drift_ratio, 3)}
        # The copy has learned from the gate's spectra, so it must also pass on others.
        if max(drift_ratio, unseen_strain) > 1:
            verdict = "fails" if drift_ratio > 1 else "fails on held-out spectra"
            return Quantized(plain.network, [*plain.table, {**row, "gate": verdict}])
        others = [
            {**each, "gate": "passes"} if each["gate"] == "chosen" else each for each in plain.table
        ]
        return Quantized(network, [*others, row])

    def _strains(self, network: Network, inputs: Floats) -> list[float]:
        """Against the original float network: at the gate, and on the held-out spectra."""
        exact, rounded = (partial(run, [each, *self._after]) for each in (self._exact, network))
        unseen = run(self.before, self._scored.spectra.values)
        errors = gate.float_errors(self._scored, exact(unseen))
        trials = (
            np.clip(rows, *integer_input_range(inputs))
            for rows in (gate.trial_inputs(inputs), unseen)
        )
        return [
            gate.drift_ratio(exact(rows), rounded(rows), self._scored.targets, errors)
            for rows in trials
        ]


def could_win(table: Sequence[dict[str, Any]]) -> bool:
    """Whether int8 fails narrowly, and would be chosen if it just passed."""
    variants = {
        row["precision"]: gate.QuantizedVariant(
            Network("tflite", bytes(row["bytes"])), row["milliseconds"], row["strain"]
        )
        for row in table
        if row["strain"] is not None
    }
    if "int8" not in variants or not 1 < variants["int8"].drift_ratio <= _MENDABLE:
        return False
    variants["int8"] = variants["int8"]._replace(drift_ratio=1)
    return gate.choose(list(variants.values())) is variants["int8"]
