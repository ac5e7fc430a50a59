"""What each driver adds to a scan, on the tests' fake instruments."""

import itertools
import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import common
from benchmarks.nirscan_decode import GOLDEN
from benchmarks.wide.readers import in_columns
from edgenir import open_device
from tests.devices.drivers.fake_network import FakeNeoSpectra, FakeOpus
from tests.devices.drivers.fake_usb import FakeBus, FakeNirQuest, FakeNirScan

SCANS = 10


def time_driver(uri, present=lambda what: None, **options):
    """`present` puts a reference or a sample before the instrument."""
    with open_device(uri, **options) as device:
        for step in device.references_due():
            present(step.kind)
            device.take_reference(step.kind)
        elapsed, busy = [], time.thread_time()
        for _ in range(SCANS):
            present("sample")
            started = time.perf_counter()
            scan = device.scan()
            elapsed.append(time.perf_counter() - started)
            assert not scan.faults, scan.faults
        busy = (time.thread_time() - busy) / SCANS
    figures = map(common.duration, (statistics.median(elapsed), busy))
    common.print_row(f"`{uri.partition(':')[0]}`", len(scan.axis), *figures)


def main():
    common.print_header("Driver", "Points", "A scan", "Processor time")
    time_driver("sim")
    time_driver("nirscan", backend=FakeBus(FakeNirScan(GOLDEN.read_bytes())))
    unit = FakeNirQuest()

    def light(what):
        unit.light = {"dark": 0, "white": 1, "sample": 0.5}[what]

    time_driver("ocean", light, backend=FakeBus(unit))
    for fake in (FakeOpus, FakeNeoSpectra):
        with closing(fake()) as server:
            time_driver(server.uri)

    with tempfile.TemporaryDirectory() as name:
        scan, numbers = Path(name, "scan.csv"), itertools.count()
        in_columns(scan, common.simulated_spectra(1, 700, seed=0), 1)
        time_driver(f"command:cat {scan}")
        exports = Path(name, "exports")
        exports.mkdir()

        def export(what):
            (exports / f"{next(numbers)}.csv").write_bytes(scan.read_bytes())

        time_driver(f"watch:{exports}?settle_s=0.01", export)


if __name__ == "__main__":
    os.environ["EDGENIR_HOME"] = (home := tempfile.TemporaryDirectory()).name  # for references
    with home:
        main()
