"""Tests the engines, instruments, permissions and models, and gives the fix for each problem."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from edgenir.quality.model_status import models_in_use
from edgenir.records import Records, RecordsError
from edgenir_devices.drivers import driver_names, load_driver
from edgenir_devices.errors import EdgenirError
from edgenir_devices.storage import home_folder

# A note is something absent that only some users need.
OK, NOTE, PROBLEM = "ok", "note", "problem"

ENGINE_TIMEOUT_S = 60
UDEV_RULES = Path("/etc/udev/rules.d/70-edgenir.rules")
_USB_GROUP = "plugdev"


class Finding(NamedTuple):
    area: str
    name: str
    state: str
    detail: str
    fix: str = ""


class _Engine(NamedTuple):
    """`trial` is a program that computes a known answer, and prints the engine's version."""

    name: str
    trial: str
    fix: str


_NUMPY = _Engine(
    "NumPy",
    """
import numpy as np
assert (np.ones((64, 64)) @ np.ones((64, 64)) == 64).all(), "wrong answer"
print(np.__version__)
""",
    "pip install --force-reinstall numpy",
)
_LITERT = _Engine(
    "LiteRT",
    """
import sys, edgenir
edgenir.load("demo", verify_signature=False)  # runs its network on a stored scan
print((sys.modules.get("ai_edge_litert") or sys.modules["tflite_runtime"]).__version__)
""",
    "pip install --force-reinstall ai-edge-litert; on 32-bit ARM, pip install 'numpy<2'",
)
_ONNX = _Engine(
    "ONNX Runtime",
    """
import sys, numpy as np
from edgenir.engines import open_engine
square = bytes.fromhex(  # the graph y = Mul(x, x)
    "08083a3d0a0e0a01780a017812017922034d756c1201675a130a0178120e0a0c080112080a020801"
    "0a02080262130a0179120e0a0c080112080a0208010a02080242040a00100d"
)
assert open_engine("onnx", square)(np.float32([[2, 3]])).tolist() == [[4, 9]], "wrong answer"
print(sys.modules["onnxruntime"].__version__)
""",
    'pip install --force-reinstall "onnxruntime!=1.21.0"',
)


def diagnose(suggest_device: bool = True) -> Iterator[Finding]:
    """Test this computer and its USB instruments. Nothing is sought on a network or by radio."""
    yield from _engines()
    yield _data_folder()
    yield from _usb_access()
    yield from _models()
    yield from _attached_instruments(suggest_device)


def _models() -> Iterator[Finding]:
    """Report how each model in use is doing, going by the records."""
    try:
        with Records() as records:
            found = models_in_use(records) if records.database.path.exists() else []
    except (RecordsError, OSError) as error:
        yield Finding("models", "records", PROBLEM, "cannot be read", str(error))
        return
    for model in found:
        state = PROBLEM if model.cautions else NOTE if model.notes else OK
        detail = "; ".join(f"{name}: {text}" for name, text in model.facts())
        fix = " ".join(reason.text for reason in (*model.cautions, *model.notes))
        yield Finding("models", model.title, state, detail, fix)


def _engines() -> Iterator[Finding]:
    yield _try_engine(_NUMPY)
    yield _try_engine(_LITERT)
    if find_spec("onnxruntime"):
        yield _try_engine(_ONNX)
    else:
        fix = 'In edgenir\'s folder, run: pip install ".[onnx]"'
        yield Finding("engines", _ONNX.name, NOTE, "not installed; only ONNX models need it", fix)


def _try_engine(engine: _Engine) -> Finding:
    """Run its trial in a child process, since an engine built for another processor crashes."""
    command = [sys.executable, "-P", "-c", engine.trial]
    try:
        trial = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=ENGINE_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        cause = f"gave no answer within {ENGINE_TIMEOUT_S} s"
    else:
        if trial.returncode == 0 and trial.stdout.strip():
            return Finding("engines", engine.name, OK, f"{_last_line(trial.stdout)}, right answer")
        if trial.returncode < 0:
            cause = f"crashed: {signal.strsignal(-trial.returncode)}"
        else:
            cause = _last_line(trial.stderr) or f"ended with status {trial.returncode}"
    return Finding("engines", engine.name, PROBLEM, cause, engine.fix)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def _attached_instruments(suggest_device: bool) -> list[Finding]:
    findings, attached = [], []
    for name in driver_names():
        try:
            attached += load_driver(name).attached()
        except EdgenirError as error:
            findings.append(Finding("instruments", name, NOTE, "could not look", str(error)))
        except Exception as error:  # a third party's driver can fail in any way
            fix = "Reinstall or remove the package that provides this driver."
            findings.append(Finding("instruments", name, PROBLEM, repr(error), fix))
    for uri, instrument, problem in attached:
        state, detail = (PROBLEM, "found, but unusable") if problem else (OK, "answers")
        findings.append(Finding("instruments", uri, state, f"{instrument} {detail}", problem))
    if suggest_device and not attached:
        fix = "Plug one in, or name a network or Bluetooth instrument with --device."
        findings.append(Finding("instruments", "USB", NOTE, "no instrument found", fix))
    return findings


def _data_folder() -> Finding:
    folder = home_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"edgenir")
    except OSError as error:
        fix = "Make it writable, or set EDGENIR_HOME to a folder that is."
        return Finding("permissions", "data folder", PROBLEM, f"{folder}: {error.strerror}", fix)
    return Finding("permissions", "data folder", OK, f"{folder} is writable")


def _usb_access() -> list[Finding]:
    if sys.platform != "linux":
        return []
    import grp

    groups = [group.gr_name for group in grp.getgrall() if group.gr_gid in os.getgroups()]
    if not UDEV_RULES.exists():
        detail = "the udev rules are not installed; USB instruments need them"
        fix = f"In edgenir's folder, run: sudo cp edge/deploy/{UDEV_RULES.name} {UDEV_RULES.parent}"
    elif os.geteuid() and _USB_GROUP not in groups:
        detail = f"you are not in the group {_USB_GROUP}; USB instruments need it"
        fix = f"Run `sudo usermod -aG {_USB_GROUP} $USER`, and log in again."
    else:
        return [Finding("permissions", "USB", OK, "the udev rules are installed and apply to you")]
    return [Finding("permissions", "USB", NOTE, detail, fix)]
