"""The records under kills and at scale: `python -m benchmarks.records [kills|scale]`."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import common

# isort: split
import edgenir
from edgenir.records import Records, chain
from edgenir.station import Label, Station
from edgenir_devices.drivers.sim import Simulator

ROUNDS = 400


def kill_while_recording(home: Path, kills: int, model: object = "demo") -> tuple[int, int, list]:
    """The results shown, how many are missing from the records, and the chain's problems."""
    moments, shown = random.Random(0), []
    command = [common.EDGENIR, "scan", str(model), "--device", "sim", "--format", "json"]
    for kill in range(kills):
        with subprocess.Popen(
            [*command, "--sample", f"kill-{kill}", "--count", "1000000"],
            stdout=subprocess.PIPE,
            stdin=subprocess.DEVNULL,
            env={**os.environ, "EDGENIR_HOME": str(home)},
        ) as scanner:
            output = scanner.stdout.readline()  # so that every kill comes while it is recording
            assert output, "the scanner ended by itself"
            time.sleep(moments.uniform(0, 0.05))
            scanner.kill()
            output += scanner.stdout.read()
        shown += [json.loads(line) for line in output.split(b"\n")[:-1]]
    with Records(home / "records.sqlite") as records:
        kept = {json.dumps(record.results[0]) for record in records.select()}
        lost = sum(json.dumps(result) not in kept for result in shown)
        return len(shown), lost, chain.verify(records).problems


def filled(home: Path, count: int) -> Records:
    """Copies of a simulated scan's record, each with its own name and place in the chain."""
    records = Records(home / "records.sqlite")
    record = Station(records).answer(edgenir.load("demo"), [Simulator().scan()], Label()).record
    for start in range(1, count, 10_000):
        with records.database.transaction():
            for number in range(start, min(start + 10_000, count)):
                records.add(record._replace(sample=f"S{number * 7919 % 1_000_003}"))
    return records


def export_peak_mb(home: Path, output_format: str) -> tuple[float, float]:
    """The peak memory of the command, and its seconds."""
    started = time.perf_counter()
    command = [common.EDGENIR, "records", "export", "--format", output_format]
    environment, peak = {**os.environ, "EDGENIR_HOME": str(home)}, 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as export:
        while export.stdout.read(2**16):
            status = Path(f"/proc/{export.pid}/status").read_text()
            if "VmHWM:" in status:
                peak = int(status.split("VmHWM:")[1].split()[0]) / 1000
    assert export.returncode == 0
    return peak, time.perf_counter() - started


def _milliseconds(calls: list[Callable[[], object]]) -> list[float]:
    """A fixed number of turns, so that the small store stays small."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            taken.append(1000 * (time.perf_counter() - started))
    return [statistics.median(taken) for taken in times]


def _scale(folder: Path, count: int) -> None:
    homes = [folder / "small", folder / "large"]
    stores = [filled(homes[0], 1000), filled(homes[1], count)]
    model, scan, names = edgenir.load("demo"), Simulator().scan(), random.Random(0)

    def adding(store: Records) -> Callable[[], object]:
        return lambda: Station(store).answer(model, [scan], Label(f"S{names.randrange(10**6)}"))

    rows = {
        "list the latest 20, ms": _milliseconds([store.latest for store in stores]),
        "predict and add one, ms": _milliseconds([adding(store) for store in stores]),
    }
    rates = []
    for name in ("csv", "json"):
        peaks, seconds = zip(*(export_peak_mb(home, name) for home in homes), strict=True)
        rows[f"export {name}, peak MB"] = list(peaks)
        rates.append(f"{count / seconds[1]:,.0f} records/s as {name.upper()}")
    common.print_header("", "1,000 records", f"{count:,} records", "ratio (target: at most 2)")
    for name, (small, large) in rows.items():
        common.print_row(name, f"{small:.3g}", f"{large:.3g}", f"{large / small:.2f}")
    print(
        f"\nA record takes {stores[1].database.path.stat().st_size / count:,.0f} bytes. "
        f"Export writes {' and '.join(rates)}, "
        f"at a load average of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
    )


def _checks(folder: Path) -> None:
    model, device = edgenir.load("demo"), Simulator()
    scan, counts = device.scan(), (11, 36_500)
    stations = [Station(Records(folder / f"checks-{count}.sqlite")) for count in counts]
    for station, count in zip(stations, counts, strict=True):
        with station.records.database.transaction():
            check = [station.run_check(device, model, Label()) for _ in range(11)][-1]
            for _ in range(count - 11):
                station.records.add(check)
    tasks = {
        "a scan, ms": lambda station: station.answer(model, [scan], Label()),
        "a check, ms": lambda station: station.run_check(device, model, Label()),
    }
    common.print_header("", *(f"after {count:,} checks" for count in counts), "ratio")
    for name, task in tasks.items():
        few, many = _milliseconds([partial(task, station) for station in stations])
        common.print_row(name, f"{few:.3g}", f"{many:.3g}", f"{many / few:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["kills", "scale", "checks"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--records", type=int, default=1_000_000, help="2.2 kB of disk each")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if chosen.part in (None, "kills"):
            shown, lost, problems = kill_while_recording(Path(folder), chosen.kills)
            common.print_header("kills", "results shown", "lost (target: 0)", "chain and file")
            common.print_row(chosen.kills, f"{shown:,}", lost, "; ".join(problems) or "sound")
        if chosen.part in (None, "scale"):
            _scale(Path(folder), chosen.records)
        if chosen.part in (None, "checks"):
            _checks(Path(folder))


if __name__ == "__main__":
    main()
