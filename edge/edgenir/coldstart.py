"""Run as a process: answers one scan with a model or graph, then prints the peak memory."""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from edgenir.engines import GRAPH_FORMATS, Engine, open_engine
from edgenir.model import load
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

_MAX_INPUTS = 10**6


def is_graph(path: str) -> bool:
    return Path(path).suffix[1:].lower() in GRAPH_FORMATS


def open_graph(path: Path) -> tuple[Engine, Floats]:
    """Return a graph's engine, and a made-up scan that it has answered once."""
    try:
        engine = open_engine(path.suffix[1:].lower(), path.read_bytes())
    except OSError as error:
        raise ModelError(f"Cannot open the graph {path}: {error.strerror}.") from error
    sizes = engine.shape[1:]
    if not all(isinstance(size, int) for size in sizes) or math.prod(sizes) > _MAX_INPUTS:
        raise ModelError(f"{path} must take a fixed number of values, at most {_MAX_INPUTS:,}.")
    scan: Any = np.linspace(0.2, 0.8, math.prod(sizes), dtype=np.float32)[None]
    try:
        engine(scan)
    except Exception as error:  # the engines' own errors share no narrower base
        raise ModelError(f"{path} does not run on a float32 scan ({error}).") from error
    return engine, scan


def peak_memory_bytes() -> int | None:
    """From Linux's /proc. `getrusage` would count the parent's memory at the fork as well."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


if __name__ == "__main__":
    if is_graph(sys.argv[1]):
        open_graph(Path(sys.argv[1]))
    else:
        model = load(sys.argv[1])
        model.predict(model.probe_scan())[0]
    print(json.dumps(peak_memory_bytes()))
