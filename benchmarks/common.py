"""What the benchmarks share. Import it first: it limits numerical libraries to one thread."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np  # noqa: E402

from edgenir import Spectra  # noqa: E402
from edgenir.timing import interleaved_seconds  # noqa: E402

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
EDGENIR = str(Path(sys.executable).with_name("edgenir"))


def simulated_spectra(count: int, points: int, seed: int) -> Spectra:
    """Mixtures of Gaussian bands with scatter and noise. Column `y` is the first one's share."""
    axis = np.linspace(900, 1700, points)
    centres = np.array([980, 1120, 1200, 1350, 1450, 1560, 1660])[:, None]
    bands = np.exp(-(((axis - centres) / np.linspace(25, 70, 7)[:, None]) ** 2))
    random = np.random.default_rng(seed)
    shares = random.uniform(0.05, 0.3, (count, len(bands)))
    values = (shares @ bands + 0.4) * random.normal(1, 0.05, (count, 1))
    values += random.normal(0, 0.02, (count, 1)) + random.normal(0, 1e-3, values.shape)
    columns = {"y": [f"{100 * share:.4f}" for share in shares[:, 0]]}
    return Spectra(axis, values, "nm", "absorbance", columns=columns)


def median_seconds(calls: Sequence[Callable[[], object]], seconds_each: float = 1.0) -> list[float]:
    return [statistics.median(times) for times in interleaved_seconds(calls, seconds_each)]


def run_quietly(*command: object) -> str:
    """The command's output. Exit status 3 is a result like any other."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise SystemExit(done.stderr)
    return done.stdout


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 1 else 1 if ratio < 10 else 0}f}x"


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds > 0.9 else ("ms", 1e-3) if seconds > 9e-4 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
