"""Measures a model or an exported graph on this machine, for `edgenir bench`."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from edgenir.coldstart import is_graph, open_graph
from edgenir.description import operator_name
from edgenir.inference.pipeline import Pipeline
from edgenir.model import Model, load
from edgenir.operators import run
from edgenir.timing import interleaved_seconds
from edgenir_devices.errors import ModelError
from edgenir_devices.spectra import Spectra

_COLD_RUNS = 5
_MAX_BATCH = 1000
_WHOLE = "scan to result"


class _Workload(NamedTuple):
    """What is timed: the stages for one scan, and a call for a batch of a given size."""

    name: str
    size_bytes: int
    stages: dict[str, Callable[[], object]]
    for_batch: Callable[[int], Callable[[], object]]


def profile(path: str, seconds: float) -> dict[str, Any]:
    """Time a model file on its own probe scan, or an .onnx or .tflite graph on a made-up one."""
    name, size, stages, for_batch = _graph_workload(path) if is_graph(path) else _workload(path)
    times = interleaved_seconds(list(stages.values()), seconds / 2 / len(stages))
    rows = int(np.clip(0.1 / np.median(times[-1]), 2, _MAX_BATCH))
    (batch_times,) = interleaved_seconds([for_batch(rows)], seconds / 2)
    cold = [_cold_start(path) for _ in range(_COLD_RUNS)]
    return {
        "model": name,
        "model_bytes": size,
        "cold_start_ms": 1e3 * float(np.median([elapsed for elapsed, _ in cold])),
        "peak_memory_bytes": cold[0][1],
        "batch_size": rows,
        "spectra_per_second": rows / float(np.median(batch_times)),
        "stages": [
            {
                "stage": stage,
                **{f"p{p}_ms": 1e3 * float(np.percentile(each, p)) for p in (50, 95, 99)},
            }
            for stage, each in zip(stages, times, strict=True)
        ],
    }


def _workload(path: str) -> _Workload:
    model = load(path)
    scan = model.probe_scan()
    stages = _stages(model, scan) | {_WHOLE: lambda: model.predict(scan)[0]}

    def for_batch(rows: int) -> Callable[[], object]:
        batch = scan[[0] * rows]
        return lambda: model.predict(batch).verdicts()

    return _Workload(model.name, len(model.content), stages, for_batch)


def _graph_workload(path: str) -> _Workload:
    engine, scan = open_graph(Path(path))
    return _Workload(
        Path(path).name,
        Path(path).stat().st_size,
        {_WHOLE: partial(engine, scan)},
        lambda rows: partial(engine, scan.repeat(rows, axis=0)),
    )


def _stages(model: Model, scan: Spectra) -> dict[str, Callable[[], object]]:
    manifest, pipeline = model.manifest, model.pipeline
    prepared = run(manifest.front, scan.values)
    chains = [
        (manifest.front, scan.values),
        *((head.chain, prepared) for head in pipeline.fused_heads),
    ]
    calls: dict[str, list[Callable[[], object]]] = {}
    for chain, rows in chains:
        for operator in chain:
            calls.setdefault(operator_name(operator), []).append(partial(operator, rows))
            rows = operator(rows)
    linear = tuple(
        head for head in manifest.heads if not any(head is h for h in pipeline.other_heads)
    )
    checks = partial(Pipeline((), manifest.checks, linear).one, prepared)
    calls["checks and linear model" if linear else "checks"] = [checks]
    calls["result"] = [partial(model.predict(scan).__getitem__, 0)]
    return {name: partial(_call_each, each) for name, each in calls.items()}


def _call_each(calls: list[Callable[[], object]]) -> None:
    for call in calls:
        call()


def _cold_start(model_path: str) -> tuple[float, int | None]:
    """Seconds from starting a process to its first result, and its peak memory."""
    started = perf_counter()
    child = subprocess.run(
        [sys.executable, "-P", "-m", "edgenir.coldstart", model_path],
        capture_output=True,
        timeout=300,
    )
    if child.returncode:
        raise ModelError(f"The model failed in a new process: {child.stderr.decode()[-300:]}")
    return perf_counter() - started, json.loads(child.stdout)
