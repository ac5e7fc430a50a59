"""Rebuilds the figures in the docs: `python -m benchmarks [WORD...]`.

A page marks a place as `<!-- benchmarks.NAME ARGUMENTS -->` up to `<!-- end -->`. What that module
prints goes between the two. With words, only the places that hold one of them are rebuilt.
"""

import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLACE = re.compile(r"<!-- (benchmarks\..+?) -->\n.*?<!-- end -->", re.DOTALL)


def machine():
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    named = re.search(r"model name\s*: (.+)", described)
    return f"{named[1] if named else platform.machine()}, Python {platform.python_version()}"


def rebuild(page, command):
    print(f"{page.name}: {command}", file=sys.stderr)
    arguments = [sys.executable, "-m", *shlex.split(command)]
    figures = subprocess.check_output(arguments, cwd=ROOT, text=True).strip()
    print(figures, end="\n\n", flush=True)
    source = f"<sub>`python -m {command}` on {machine()}</sub>"
    block = f"<!-- {command} -->\n{figures}\n\n{source}\n<!-- end -->"
    page.write_text(PLACE.sub(lambda old: block if old[1] == command else old[0], page.read_text()))


def main(words):
    for page in sorted((ROOT / "docs").glob("*.md")):
        for command in PLACE.findall(page.read_text()):
            if not words or any(word in command for word in words):
                rebuild(page, command)


if __name__ == "__main__":
    main(sys.argv[1:])
