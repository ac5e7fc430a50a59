import os
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.drivers import export_folder, open_device
from tests.devices.drivers.checks import device_error

AXIS = range(900, 1000, 5)
HEADER = "sample," + ",".join(map(str, AXIS)) + "\n"


def row(name, level):
    return f"{name}," + ",".join(f"{level + nm / 1e5:.5f}" for nm in AXIS) + "\n"


def two_columns(level):
    return "wavelength,absorbance\n" + "".join(f"{nm},{level + nm / 1e5:.5f}\n" for nm in AXIS)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture(scope="module")
def arrivals():
    """What a device gives over some seconds of a simulated clock."""
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now

    def during(device, seconds=8):
        scans = []
        for _ in range(seconds * 4):
            clock.now += 0.25
            while scan := device.button_scan():
                scans.append(scan)
        return scans

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export_folder, "time", clock)
        yield during


@pytest.fixture
def device(tmp_path, arrivals):
    (tmp_path / "old.csv").write_text(two_columns(0.1))
    (tmp_path / "table.csv").write_text(HEADER + row("old row", 0.2))
    with open_device(f"watch:{tmp_path}") as device:
        yield device


def names(scans):
    return [scan.samples[0] for scan in scans]


def test_what_was_there_is_old_even_when_touched_or_renamed(tmp_path, device, arrivals):
    (tmp_path / "table.csv").touch()
    (tmp_path / "old.csv").rename(tmp_path / "renamed.csv")
    assert arrivals(device) == []


def test_each_new_file_is_given_once_and_within_a_second(tmp_path, device, arrivals):
    for name in ("a", "b"):
        (tmp_path / f"{name}.csv").write_text(two_columns(0.3))
    assert names(arrivals(device, 1)) == ["a", "b"]
    assert arrivals(device) == []


def test_a_growing_table_gives_only_its_new_rows(tmp_path, device, arrivals):
    append(tmp_path / "table.csv", row("A", 0.3) + row("B", 0.3))
    assert names(arrivals(device)) == ["A", "B"]
    newest_first = row("C", 0.5) + row("B", 0.3) + row("A", 0.3)
    (tmp_path / "table.csv").write_text(HEADER + newest_first)
    assert names(arrivals(device)) == ["C"]


def test_a_file_that_is_overwritten_gives_each_scan(tmp_path, device, arrivals):
    for level in (0.3, 0.4):
        (tmp_path / "old.csv").write_text(two_columns(level))
        assert [scan.values[0, 0] for scan in arrivals(device)] == [pytest.approx(level + 0.009)]


@pytest.mark.parametrize("order", [("dat", "csv"), ("csv", "dat")])
def test_duplicate_files_are_one_scan(tmp_path, device, arrivals, golden, order):
    scans = []
    for suffix in order:
        (tmp_path / f"leaf.{suffix}").write_bytes(golden(f"01_ti_gui_column.{suffix}"))
        scans += arrivals(device)
    assert [scan.instruments for scan in scans] == [["NIRscan 5510004"]]


@pytest.mark.parametrize("pause_s", [0, 8])
@pytest.mark.parametrize("name", ["leaf.txt", "leaf_r.csv"])
def test_different_scans_under_like_names_are_each_given(tmp_path, device, arrivals, name, pause_s):
    (tmp_path / "leaf.csv").write_text(two_columns(0.3))
    scans = arrivals(device, pause_s)
    (tmp_path / name).write_text(two_columns(0.4))
    scans += arrivals(device)
    assert [scan.values[0, 0] for scan in scans] == pytest.approx([0.309, 0.409])


@pytest.mark.parametrize("pause_s", [0, 8])
def test_lettered_duplicates_need_no_timestamp(tmp_path, device, arrivals, pause_s):
    for level in (0.3, 0.4):
        (tmp_path / "leaf_a.csv").write_text(two_columns(level))
        scans = arrivals(device, pause_s)
        points = "".join(f"{nm},{10 ** -(level + nm / 1e5):.6f}\n" for nm in AXIS)
        (tmp_path / "leaf_r.csv").write_text("wavelength,reflectance\n" + points)
        assert names(scans + arrivals(device)) == ["leaf_a"]


def test_duplicate_tables_give_each_row_once(tmp_path, device, arrivals):
    append(tmp_path / "table.csv", row("A", 0.3))
    (tmp_path / "table.txt").write_text(
        HEADER + row("old row", 0.2) + row("B", 0.4) + row("A", 0.3)
    )
    assert names(arrivals(device)) == ["A", "B"]


def test_a_damaged_duplicate_is_no_error(tmp_path, device, arrivals, golden, caplog):
    (tmp_path / "leaf.csv").write_bytes(golden("01_ti_gui_column.csv"))
    (tmp_path / "leaf.dat").write_bytes(golden("01_ti_gui_column.dat")[:5000])
    assert names(arrivals(device)) == ["leaf"]
    assert "leaf.dat" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("cut", [1, 2, 4, 5, 100])
def test_a_half_written_row_of_unicode_text_waits(tmp_path, arrivals, encoding, cut):
    whole = ("\ufeff" + HEADER + row("old row", 0.2) + row("A", 0.3)).encode(encoding)
    (tmp_path / "table.txt").write_bytes(whole[: -2 * len(row("A", 0.3))])
    with open_device(f"watch:{tmp_path}") as device:
        (tmp_path / "table.txt").write_bytes(whole[:-cut])
        assert arrivals(device) == []
        (tmp_path / "table.txt").write_bytes(whole)
        assert [scan.values[0, -1] for scan in arrivals(device)] == [0.30995]


def test_a_damaged_file_is_reported_once_and_other_files_never(tmp_path, device, arrivals, golden):
    (tmp_path / "log.txt").write_text("started\nready\n")
    (tmp_path / "program.lock").touch()
    (tmp_path / "draft.csv.tmp").write_text(two_columns(0.3))
    (tmp_path / "cut.dat").write_bytes(golden("01_ti_gui_column.dat")[:5000])
    with device_error("bad-file", "cut.dat"):
        arrivals(device)
    assert arrivals(device) == []


@pytest.mark.parametrize("name", ["new.csv", "NEW.CSV", "old.csv"])
@pytest.mark.parametrize(
    "text", ["", HEADER, HEADER + "\n\n", "# by X\r\nwavelength,absorbance\r\n"]
)
def test_an_export_with_no_scan_is_reported_once(tmp_path, device, arrivals, name, text):
    (tmp_path / name).write_text(text)
    assert (arrivals(device, 1), device.is_receiving) == ([], True)
    with device_error("bad-file", f"{name} holds no scan"):
        arrivals(device)
    assert (arrivals(device), device.is_receiving) == ([], False)


VALUES = [f"{0.3 + nm / 1e5:.5f}" for nm in AXIS]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(VALUES),
        ",".join(VALUES),
        "Acme 2000\nabsorbance\n" + "\n".join(VALUES).replace(".", ","),
        "".join(f"X{at}," for at in range(len(AXIS))) + "sample\n" + ",".join(VALUES) + ",A",
        "sample,values\n" + row("A", 0.3) + row("B", 0.4),
    ],
)
def test_values_with_no_wavelengths_are_reported_once(tmp_path, device, arrivals, text):
    (tmp_path / "log.csv").write_text("time,lamp\n" + "2026-05-01 12:00:01,0.98\n" * 50)
    (tmp_path / "new.txt").write_text(text + "\n")
    assert (arrivals(device, 1), device.is_receiving) == ([], True)
    with device_error("bad-file", "new.txt"):
        arrivals(device)
    assert (arrivals(device), device.is_receiving) == ([], False)


def test_files_that_came_while_it_was_stopped_are_named_once(tmp_path, arrivals, caplog):
    def missed_at_start():
        with open_device(f"watch:{tmp_path}") as device:
            return device.missed and device.missed.text

    with open_device(f"watch:{tmp_path}") as device:
        (tmp_path / "answered.csv").write_text(two_columns(0.3))
        assert names(arrivals(device)) == ["answered"]
    time.sleep(0.02)  # a tick of the file system's clock
    (tmp_path / "late.csv").write_text(two_columns(0.4))
    os.utime(tmp_path / "late.csv", (0, 0))  # as a copy of an old file is
    (tmp_path / "log.txt").write_text("started\nready\n")
    assert "not answered: 'late.csv'." in missed_at_start()
    assert "late.csv" in caplog.text
    assert missed_at_start() is None


@given(
    start=st.sampled_from([("table.csv", row("A", 0.3), 60), ("new.csv", two_columns(0.3), 4)]),
    share=st.floats(0, 1, exclude_max=True),
)
def test_a_writer_that_pauses_anywhere_gives_one_whole_scan(
    tmp_path_factory, arrivals, start, share
):
    name, text, pause_s = start
    folder = tmp_path_factory.mktemp("exports")
    (folder / "table.csv").write_text(HEADER + row("old row", 0.2))
    cut = int(share * len(text))
    with open_device(f"watch:{folder}") as device:
        append(folder / name, text[:cut])
        assert arrivals(device, pause_s) == []
        append(folder / name, text[cut:])
        (scan,) = arrivals(device)
    assert scan.values[0] == pytest.approx([0.3 + nm / 1e5 for nm in AXIS])


def test_a_last_line_with_no_end_is_taken_after_a_longer_wait(tmp_path, device, arrivals):
    (tmp_path / "a.csv").write_text(two_columns(0.3).rstrip())
    assert arrivals(device, 2) == []
    assert [len(scan.axis) for scan in arrivals(device)] == [len(AXIS)]


def test_closing_ends_a_wait(device):
    threading.Timer(0.05, device.close).start()
    with device_error("closed"):
        device.scan()


def test_a_name_that_is_used_again_after_a_rename_loses_no_scan(tmp_path, device, arrivals):
    for level in (0.3, 0.4, 0.5):
        (tmp_path / "scan.csv").write_text(two_columns(level))
        assert names(arrivals(device)) == ["scan"]
        (tmp_path / "scan.csv").replace(tmp_path / "old.csv")
        assert arrivals(device) == []


@pytest.mark.parametrize("pause_s", [0, 8])
def test_a_table_that_is_put_aside_for_a_new_one(tmp_path, device, arrivals, pause_s):
    (tmp_path / "table.csv").rename(tmp_path / "yesterday.csv")
    assert arrivals(device, pause_s) == []
    (tmp_path / "table.csv").write_text(HEADER + row("A", 0.3))
    assert names(arrivals(device)) == ["A"]


def test_a_table_saved_again_with_fewer_digits_repeats_nothing(tmp_path, device, arrivals):
    scans = 0.5 + np.random.default_rng(0).normal(0, 1e-4, (3, len(AXIS)))
    for count, style in [(2, "%.17f"), (3, "%.9f")]:
        rows = [f"S{at}," + ",".join(style % value for value in scans[at]) for at in range(count)]
        (tmp_path / "table.csv").write_text(HEADER + "\n".join(rows) + "\n")
        assert names(arrivals(device)) == (["S0", "S1"] if count == 2 else ["S2"])


def test_a_pattern_takes_either_case_and_no_hidden_folder(tmp_path, arrivals):
    with open_device(f"watch:{tmp_path}", pattern="**/[a-c].csv") as device:
        for name in ("today/a.CSV", ".versions/b.csv", "other/d.csv"):
            (tmp_path / name).parent.mkdir()
            (tmp_path / name).write_text(two_columns(0.3))
        assert names(arrivals(device)) == ["a"]
