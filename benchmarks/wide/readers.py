"""Each reader, from a file's path to its values, beside the usual library for the format."""

import sys
import tempfile
from pathlib import Path

from benchmarks import common  # isort: skip

import numpy as np
import openpyxl

import edgenir
from benchmarks.peers.jobs import write_table
from benchmarks.peers.race import race
from benchmarks.wide import sizes

FORMATS = common.SHARED_DATA.parent / "formats"
SINGLES = [(1, points) for points in sizes.LENGTHS]
TABLES = [*SINGLES, (1000, 88), (1000, 700), (1000, 4096)]
SMALL_TABLES = [*SINGLES, (1000, 88), (100, 700)]


def in_rows(path, spectra, count, **style):
    write_table(path, spectra.axis, spectra.values, count, **style)


def with_semicolons(path, spectra, count):
    in_rows(path, spectra, count, separator=";", mark=",")


def in_columns(path, spectra, count):
    header = ",".join(["wavelength", *(f"lot{row}x" for row in range(count))])
    numbers = np.vstack([spectra.axis, spectra.values]).T
    np.savetxt(path, numbers, "%.6f", ",", header=header, comments="")


def workbook(path, spectra, count):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["sample_id", *spectra.axis.round(4).tolist()])
    for row, values in enumerate(spectra.values.round(6).tolist()):
        sheet.append([f"S{row}", *values])
    book.save(path)


def jcamp_dx(path, spectra, count):
    axis, lines = spectra.axis, []
    for row, values in enumerate(spectra.values):
        lines += [f"##TITLE=S{row}", "##JCAMP-DX=4.24", "##XUNITS=NANOMETERS", "##XFACTOR=1"]
        lines += [f"##FIRSTX={axis[0]}", f"##LASTX={axis[-1]}", f"##NPOINTS={len(axis)}"]
        lines += ["##YFACTOR=1", "##XYDATA=(X++(Y..Y))"]
        for at in range(0, len(axis), 8):
            lines.append(" ".join(f"{number:.6f}" for number in (axis[at], *values[at : at + 8])))
        lines.append("##END=")
    if count > 1:
        lines = ["##TITLE=all", "##DATA TYPE=LINK", f"##BLOCKS={count}", *lines, "##END="]
    path.write_text("\n".join(lines) + "\n")


# The peer's kind of work, then what writes the files and their sizes, or the real files.
READERS = {
    "CSV, spectra in rows": ("rows", in_rows, [*TABLES, (100_000, 88)]),
    "CSV, semicolons and decimal commas": ("semicolons", with_semicolons, TABLES),
    "CSV, spectra in columns": ("columns", in_columns, TABLES),
    "Excel": ("openpyxl", workbook, [(1, 228), (1, 2001), (100, 700)]),
    "Excel, beside its own library": ("excel", workbook, SMALL_TABLES),
    "JCAMP-DX, plain": ("jcamp", jcamp_dx, SMALL_TABLES),
    "JCAMP-DX, real files": ("jcamp", None, ["jcamp/PE1800.DX", "jcamp/example_compound_file.jdx"]),
    "OPUS": ("opus", None, ["opus/MMP_2107_Test1.001", "opus/test_spectra.0"]),
    "SPC": ("spc", None, ["spc/nir.spc", "spc/Ft-ir.spc"]),
    "SPA": ("spa", None, ["thermo_spa/sample1.spa", "thermo_spa/cylohex.spa"]),
}


def files(folder, write, listed):
    for entry in listed:
        if write:
            count, points = entry
            path = folder / ("spectra.xlsx" if write is workbook else "spectra")
            write(path, common.simulated_spectra(min(count, 1000), points, seed=3), count)
            yield entry, path
        else:
            yield edgenir.read(FORMATS / entry).values.shape, FORMATS / entry


def main(words):
    sizes.print_header("Format")
    with tempfile.TemporaryDirectory() as folder:
        for title, (kind, write, listed) in sizes.chosen(READERS, words):
            outcomes = {
                size: race("read", ["file_libraries"], {"kind": kind, "path": path})
                for size, path in files(Path(folder), write, listed)
            }
            sizes.print_summary(title, outcomes)


if __name__ == "__main__":
    main(sys.argv[1:])
