"""Run as a process: answers one scan with a model, then prints the peak memory in bytes."""

import json
import sys
from pathlib import Path

from edgenir.model import load


def peak_memory_bytes() -> int | None:
    """From Linux's /proc. `getrusage` would count the parent's memory at the fork as well."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


if __name__ == "__main__":
    model = load(sys.argv[1])
    model.predict(model.probe_scan())[0]
    print(json.dumps(peak_memory_bytes()))
