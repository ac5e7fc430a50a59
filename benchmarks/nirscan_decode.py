"""Decoding a real NIRscan scan, as a share of the time that the instrument took to make it."""

from benchmarks import common  # isort: skip

from edgenir_devices.nirscan_scan import decode_dat

GOLDEN = common.SHARED_DATA.parent / "instruments/golden/nirscan/01_ti_gui_column.dat"
SCAN_SECONDS = 2.488  # as TI's program recorded for this scan


def main():
    content = GOLDEN.read_bytes()
    (seconds,) = common.median_seconds([lambda: decode_dat(content, GOLDEN.name)])
    common.print_header("Work", "ms", "Share of the scan", "Target")
    work = "Scan and reference, bytes to absorbance"
    common.print_row(work, f"{seconds * 1000:.3f}", f"{seconds / SCAN_SECONDS:.3%}", "under 1%")


if __name__ == "__main__":
    main()
