import csv

import numpy as np
import pytest

from edgenir_devices.drivers import open_device
from edgenir_devices.drivers.sim import TECATOR
from edgenir_devices.errors import InputError
from tests.devices.drivers.checks import codes, device_error


def test_it_replays_the_unseen_tecator_rows_in_order_and_then_starts_again():
    with TECATOR.open() as file:
        _, *rows = csv.reader(file)
    trained_on = {row[0] for row in rows if row[1] == "train"}
    unseen = [row for row in rows if row[0] not in trained_on]
    assert len(unseen) == 36
    with open_device("sim") as device:
        for row in [*unseen, unseen[0]]:
            scan = device.scan()
            assert (scan.samples, scan.columns["fat"], codes(scan)) == ([row[0]], [row[2]], [])
            assert 1e-6 < np.std(scan.values[0] - np.array(row[5:], float)) < 2e-5
    assert (scan.signal, scan.instruments) == ("absorbance", None)


def test_the_noise_is_seeded():
    first, again, other = (open_device(f"sim?seed={seed}").scan().values for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("scale", [1e-4, -3, 50_000])
def test_a_file_of_unknown_signal_comes_back_as_it_is(tmp_path, scale):
    values = scale * np.linspace(-1, 2, 20)
    np.savetxt(tmp_path / "a b.csv", [np.arange(900, 1000, 5), values], delimiter=",", fmt="%.9g")
    scan = open_device(f"sim:{tmp_path}/a b.csv").scan()
    np.testing.assert_allclose(scan.values[0], values, atol=abs(scale) * 2e-4)
    assert (scan.signal, scan.instruments, codes(scan)) == ("unknown", None, [])


def test_a_files_instrument_is_passed_on(shared):
    scan = open_device(f"sim:{shared}/instruments/golden/nirscan/01_ti_gui_column.csv").scan()
    assert scan.instruments == ["NIRscan 5510004"]


@pytest.mark.parametrize("fault", ["no-light", "saturated"])
def test_a_spoilt_scan_is_marked_and_its_sample_comes_again(fault):
    with open_device(f"sim?fault={fault}&fault_every=2") as device:
        scans = [device.scan() for _ in range(3)]
    assert [codes(scan) for scan in scans] == [[], [fault], []]
    assert scans[1].samples == scans[2].samples


def test_faults_by_name():
    with device_error("timeout"):
        open_device("sim?fault=timeout").scan()
    with pytest.raises(InputError, match="no-light, saturated"):
        open_device("sim").fail_next("fire")
