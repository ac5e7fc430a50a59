"""Seeded tables in every layout and dialect are read back exactly, or refused."""

import csv
import io
import random
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers import read_bytes, read_columns, to_floats


def simulated_axis(rng):
    count = rng.choice([9, 12, 30, 70])
    start, step = rng.choice(
        [(908.1, 6.2), (740, 1), (950, 20), (9992, -8), (9900, 15), (400, 0.5)]
    )
    axis = start + step * np.arange(count)
    if rng.random() < 0.2:  # an FT instrument's even wavenumbers, in nm
        axis = 1e7 / np.linspace(9000, 4500, count)
    return axis.round(rng.choice([1, 2, 3, 6]))


def simulated_values(rng, count, points):
    """Absorbance, percentages, or raw counts that may rise or fall as an axis does."""
    noise = np.random.default_rng(rng.getrandbits(32))
    ramp = np.linspace(0, 1, points)
    shape = rng.choice([ramp**2, 1 - ramp**0.5, np.sin(7 * ramp) ** 2, noise.random(points)])
    values = (0.2 + shape) * noise.uniform(0.9, 1.1, (count, 1))
    values += noise.normal(0, 0.002, values.shape)
    scale, decimals = rng.choice([(1, 5), (1, 3), (1, 15), (60, 2), (2000, 0), (3e4, 1)])
    return (values * scale).round(decimals)


def simulated_table(rng):
    """Return the rows of a table, the options that describe it, and what it holds."""
    axis, count = simulated_axis(rng), rng.choice([1, 2, 3, 10, 25])
    values = simulated_values(rng, count, len(axis))
    form, first = rng.choice(
        [("Müller {}", 1), ("S{}", 101), ("{}", 1), ("{}", 1001), ("a;b, {}", 1)]
    )
    names = [form.format(first + row) for row in range(count)]
    fat = [round(rng.uniform(1, 40), 2) for _ in names]
    points, spectra = axis.tolist(), values.tolist()
    layout = rng.choice(["rows", "rows", "columns", "long"])
    options = {"layout": layout}
    if layout == "rows":
        label = rng.choice(["{}", "{}", "X{}", "{} nm" if axis.max() < 3000 else "{} cm-1", None])
        header = [label.format(point) for point in points] if label else None
        if not header:
            header, options["axis"] = [f"wl{at + 1}" for at in range(len(axis))], points
        order = list(range(len(axis)))
        if rng.random() < 0.2:
            order.sort(key=header.__getitem__)
        rows = [[rng.choice(["sample_id", "ID", ""]), "fat", *(header[at] for at in order)]]
        rows += [[names[r], fat[r], *(spectra[r][at] for at in order)] for r in range(count)]
    elif layout == "columns":
        corner = rng.choice(["wavelength", "Wavelength", "x", "", "Bølgelængde"])
        rows = [[corner, *names], *map(list, zip(points, *spectra, strict=True))]
        if corner == "wavelength":
            rows.insert(1, ["fat", *fat])
    else:
        rows = [["sample", "wavelength", "value", "fat"]]
        for name, scan, reference in zip(names, spectra, fat, strict=True):
            rows += [[name, *point, reference] for point in zip(points, scan, strict=True)]
    return rows, options, (axis, values, names, fat)


def saved(rng, rows):
    """Return a file's content in a random dialect, and the options that name the dialect."""
    delimiter, decimal = rng.choice(",,;;\t| "), rng.choice("..,")
    encoding = rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])
    title = rng.choice([[], [], [["Orchard trial 2024"], []], [["Operator:", "A. N."]]])
    padding = [""] * rng.choice([0, 0, 1, 3]) * (delimiter != " ")
    cells = [
        [repr(c).removesuffix(".0").replace(".", decimal) if type(c) is float else c for c in row]
        for row in rows
    ]
    stream = io.StringIO()
    csv.writer(
        stream,
        delimiter=delimiter,
        quoting=rng.choice([csv.QUOTE_MINIMAL] * 3 * (delimiter != " ") + [csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n", "\r", "\n\n"]),
    ).writerows(row + padding for row in title + cells)
    options = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding}
    return stream.getvalue().encode(encoding), options


def is_read_exactly(content, truth, **options):
    """Return False for a refusal, of the file or of a row. Fails for any other difference."""
    axis, values, names, fat = truth
    try:
        (spectra,) = read_bytes(content, "t.csv", **options)
        references = (
            to_floats(spectra.columns["fat"]).tolist() if spectra.columns.get("fat") else fat
        )
    except InputError:
        return False
    order, found = np.argsort(axis), np.argsort(spectra.axis)
    assert spectra.axis[found].tolist() == axis[order].tolist()
    sound = [row for row in range(len(spectra)) if row not in spectra.faults]
    assert len(spectra) == len(values)
    assert spectra.values[sound][:, found].tolist() == values[sound][:, order].tolist()
    assert references == fat
    assert spectra.samples == names or len(names) == 1
    return not spectra.faults


def check_seed(seed):
    rng = random.Random(seed)
    rows, layout, truth = simulated_table(rng)
    content, dialect = saved(rng, rows)
    unaided = is_read_exactly(content, truth)
    assert not (unaided and "axis" in layout)
    return unaided or "axis" in layout, is_read_exactly(content, truth, **layout, **dialect)


def test_a_table_is_read_exactly_or_refused_and_the_options_settle_every_doubt():
    unaided, aided = zip(*map(check_seed, [*range(300), 859, 5923, 7634, 9151]), strict=True)
    assert np.mean(unaided) > 0.85
    assert all(aided)


DAMAGE = [b'"', b",", b";", b"\t", b"\n", b"\r", b" ", b"\0", b"\xff", b"\x81", b"#", b":", b"%"]
DAMAGE += [b"nan", b"inf", b"1e999", b"1e308", b"-", b".", b"0", b"wavelength", b"id", b"(", b"["]


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = int(rng.random() ** rng.choice([1, 4]) * len(content))
        start = rng.randrange(len(content) + 1)
        added = rng.choice([*DAMAGE, b"", content[start : start + 80], rng.choice(DAMAGE) * 500])
        content[at : at + rng.choice([0, 1, 7, 200, 10**6])] = added
    return bytes(content)


def damaged_workbook(rng, rows):
    book, whole, broken = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows[:15]:
        book.active.append(row[:15])
    book.active["B2"].number_format = "0%"
    book.save(whole)
    with zipfile.ZipFile(whole) as archive, zipfile.ZipFile(broken, "w") as copy:
        chosen = rng.choice(["xl/worksheets/sheet1.xml"] * 4 + archive.namelist())
        for name in archive.namelist():
            content = archive.read(name)
            copy.writestr(name, damaged(rng, content) if name == chosen else content)
    return broken.getvalue()


def fuzz_seed(seed, path):
    rng = random.Random(seed)
    rows, layout, _ = simulated_table(rng)
    content, dialect = saved(rng, rows)
    content = damaged_workbook(rng, rows) if seed % 20 == 0 else damaged(rng, content)
    options = {key: value for key, value in (layout | dialect).items() if rng.random() < 0.3}
    with suppress(InputError):
        assert all(len(each.samples) == len(each) for each in read_bytes(content, "t", **options))
    path.write_bytes(content)
    with suppress(InputError):
        for name, cells in read_columns(path, **options).items():
            to_floats(cells, name)


@pytest.mark.filterwarnings("error")
def test_damage_gives_a_table_or_a_message(tmp_path):
    for seed in range(300):
        fuzz_seed(seed, tmp_path / "t")


HEADER = "id," + ",".join(map(str, range(1000, 21_000, 2))) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a\n" * 3000,
        "nm," + "a," * 3000 + "\n" + "".join(f"{900 + row},1\n" for row in range(300)),
        '"' * 100_001,
        ("1" * 3000 + "x,") * 30 + "\n" + ("1 " * 100 + ",") * 30,
        "a" + " " * 20_000 + "b,fat\nx,1\n",
    ],
    ids=["short rows", "short columns", "quotes", "digits", "spaces"],
)
def test_a_small_file_takes_little_memory(text, tmp_path):
    (tmp_path / "t").write_text(text)
    tracemalloc.start()
    for read in (lambda: read_bytes(text.encode(), "t"), lambda: read_columns(tmp_path / "t")):
        with suppress(InputError):
            read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
