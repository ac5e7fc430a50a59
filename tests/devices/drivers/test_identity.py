import numpy as np

from edgenir_devices.drivers import open_device


def test_a_folder_has_one_identity_however_it_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = ["watch:a", f"watch:{tmp_path}/a/", "watch:./a?timeout_s=5"]
    assert {open_device(uri).identity for uri in written} == {f"watch:{tmp_path.resolve() / 'a'}"}
    others = ["watch:a", "watch:b", "watch:a?pattern=*.csv"]
    assert len({open_device(uri).identity for uri in others}) == 3


def test_a_commands_arguments_tell_instruments_apart_and_stay_private():
    first, again, second = (
        open_device(f"command:bridge {words}").identity
        for words in ("--key hunter2", " --key 'hunter2'", "--key other")
    )
    assert first == again != second
    assert "hunter2" not in first


def test_the_simulator_presents_a_standard_and_then_goes_on_with_its_samples():
    device = open_device("sim")
    assert device.simulated
    with device.present_standard("check"):
        np.testing.assert_allclose(device.scan().values, device.scan().values, atol=1e-3)
    with device.present_standard("noise"):
        assert np.abs(device.scan().values).max() < 0.11
    assert device.scan().samples == open_device("sim").scan().samples
