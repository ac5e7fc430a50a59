"""The peers' environments, installed under build/peers when they are first needed."""

import sys
import venv
from pathlib import Path

from benchmarks import common

# What these depend on is pinned by constraints.txt. Each name is also a module of this package.
REQUIREMENTS = {
    "chemotools": "chemotools==0.5.0 pandas==3.1.2",
    "nirs4all": "nirs4all==1.4.10 nirs4all-core==0.4.5 nirs4all-methods==1.3.8",
    "nirs4all_methods": "nirs4all-methods==1.3.8 scikit-learn==1.9.1",
    "pywavelets": "PyWavelets==1.9.0 scipy==1.17.1",
    "file_libraries": "pandas==3.1.2 openpyxl==3.1.5 python-calamine==0.12.0 brukeropus==1.4.3 "
    "jcamp==1.3.2 spcfile==0.1.0 spectrochempy-omnic==0.2.1 requests==2.34.2",
}


def install(folder: Path, *requirements: object) -> Path:
    """A fresh environment, without pip. Returns its Python."""
    venv.create(folder, clear=True)
    python = folder / "bin/python"
    pip = (sys.executable, "-m", "pip", "--python", python, "install")
    common.run_quietly(*pip, "--constraint", common.ROOT / "constraints.txt", *requirements)
    return python


def python_of(peer: str) -> Path:
    folder = common.ROOT / "build/peers" / peer
    stamp, wanted = folder / "installed", f"{REQUIREMENTS[peer]}\n{sys.version}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {REQUIREMENTS[peer]}", file=sys.stderr)
        install(folder, *REQUIREMENTS[peer].split())
        stamp.write_text(wanted)
    return folder / "bin/python"
