"""One emitter for each operator.

A graph works in float32, and a spectrum's signal is a tiny part of its height. So what flows
through it is each scan's *change* from a typical scan, whose own path is worked out here in
float64. An emitter takes the change in its operator's input and gives the change in its output.
"""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from edgenir import operators as op
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats, convert_signal

Rows = Any  # a Tensor, which NumPy's functions accept though their annotations do not say so


def emit_chain(chain: Sequence[op.Operator], change: Rows, typical: Floats) -> tuple[Rows, Floats]:
    """`typical` is one row, with no batch dimension. Gives both as they leave the chain."""
    for operator in chain:
        change, typical = emit(operator, change, typical), _through(operator, typical)
    return change, typical


def _through(operator: op.Operator, typical: Floats) -> Floats:
    row: Floats = operator(typical[None])[0].astype(np.float64)
    return row


@singledispatch
def emit(operator: op.Operator, change: Rows, typical: Floats) -> Rows:
    raise _inexpressible(f"The step {operator.kind}")


def _inexpressible(what: str) -> ModelError:
    return ModelError(f"{what} cannot be written as a plain graph. Build the model without it.")


def _on_whole_rows(kind: type) -> Callable[[Callable[[Any, Rows], Rows]], None]:
    """Registers an emitter that is written for the rows themselves rather than their change."""

    def register(emitter: Callable[[Any, Rows], Rows]) -> None:
        def on_change(operator: op.Operator, change: Rows, typical: Floats) -> Rows:
            return emitter(operator, change + typical) - _through(operator, typical)

        emit.register(kind, on_change)

    return register


@emit.register
def _resample(operator: op.Resample, change: Rows, typical: Floats) -> Rows:
    taken = [change.builder.take(change, points) for points in operator.points.tolist()]
    if len(taken) == 1:
        return taken[0]
    first, *others = (rows * share for rows, share in zip(taken, operator.weights, strict=True))
    return sum(others, first)


@emit.register
def _filter(operator: op.Filter, change: Rows, typical: Floats) -> Rows:
    builder, response, points = change.builder, operator.response, len(typical)
    window, half = len(response), len(response) // 2
    middle = builder.correlate(change, response[None, :, half]).flat()
    left = builder.take(change, range(window)) @ response[:, :half]
    right = builder.take(change, range(points - window, points)) @ response[:, half + 1 :]
    return builder.join([left, builder.take(middle, range(half, points - half)), right])


@emit.register
def _affine(operator: op.Affine, change: Rows, typical: Floats) -> Rows:
    return change if (operator.scale == 1).all() else change * operator.scale


@emit.register
def _detrend(operator: op.Detrend, change: Rows, typical: Floats) -> Rows:
    return change - change @ operator.fit @ operator.shapes


@emit.register
def _dense(operator: op.Dense, change: Rows, typical: Floats) -> Rows:
    return change.flat() @ operator.matrix


@emit.register
def _scalogram(operator: op.Scalogram, change: Rows, typical: Floats) -> Rows:
    return change.builder.correlate(change, operator.bank[:, ::-1])


@emit.register
def _flatten(operator: op.Flatten, change: Rows, typical: Floats) -> Rows:
    return (change.builder.transpose(change) if operator.by_point else change).flat()


@emit.register
def _kernel(operator: op.Kernel, change: Rows, typical: Floats) -> Rows:
    """Each form avoids subtracting near-equal kernels, as the weights that follow are large."""
    references = operator.references.reshape(len(operator.references), -1).astype(np.float64)
    change, row, gamma = change.flat(), typical.ravel(), operator.gamma
    if operator.function == "rbf":
        start = -gamma * np.sum((references - row) ** 2, axis=1)
        step = change @ (2 * gamma * (references - row).T) - gamma * (change * change).reduced(
            "sum"
        )
        return np.tanh(step / 2) * (np.exp(step + start) + np.exp(start))
    start, step = gamma * references @ row + operator.offset, change @ (gamma * references.T)
    end = step + start
    if operator.function == "sigmoid":
        if np.abs(start).max() > 4:  # so far out, the product below would lose its digits
            return np.tanh(end) - np.tanh(start)
        return np.tanh(step) * (1 - np.tanh(end) * np.tanh(start))
    if operator.degree % 1 or operator.degree < 1:
        return end**operator.degree - start**operator.degree
    difference = step
    for power in range(1, int(operator.degree)):
        difference = difference * end + step * start**power
    return difference


@emit.register
def _network(operator: op.Network, change: Rows, typical: Floats) -> Rows:
    builder, rows, usual = change.builder, (change + typical).flat(), _through(operator, typical)
    outputs = builder.embed(rows, operator, len(usual)) - usual
    if operator.input_range is None:
        return outputs
    low, high = operator.input_range
    excess = np.maximum(low - rows.reduced("min"), rows.reduced("max") - high)
    return builder.apply("where", [excess <= 0, outputs, np.nan], outputs.shape)


@_on_whole_rows(op.ConvertSignal)
def _convert_signal(operator: op.ConvertSignal, rows: Rows) -> Rows:
    if operator.target == "kubelka-munk":
        raise _inexpressible("The conversion to Kubelka-Munk")
    return convert_signal(rows, operator.source, operator.target)


@_on_whole_rows(op.Snv)
def _snv(operator: op.Snv, rows: Rows) -> Rows:
    centred = rows - mean(rows)
    return centred / np.sqrt(mean(centred * centred))


@_on_whole_rows(op.Floor)
def _floor(operator: op.Floor, rows: Rows) -> Rows:
    lifted = rows - rows.reduced("min")
    return lifted / lifted.reduced("max") if operator.stretch else lifted


@_on_whole_rows(op.Divide)
def _divide(operator: op.Divide, rows: Rows) -> Rows:
    return rows / (rows @ operator.weights[:, None])


@_on_whole_rows(op.Normalize)
def _normalize(operator: op.Normalize, rows: Rows) -> Rows:
    if not operator.order:
        return rows / rows.reduced("max")
    return rows / (abs(rows) ** operator.order).reduced("sum") ** (1 / operator.order)


@_on_whole_rows(op.Softmax)
def _softmax(operator: op.Softmax, rows: Rows) -> Rows:
    odds = np.exp(rows - rows.reduced("max"))
    return odds / odds.reduced("sum")


def mean(rows: Rows) -> Rows:
    return rows.reduced("sum") / rows.shape[0]
