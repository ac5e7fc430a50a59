import platformdirs
import pytest

from edgenir_devices.storage import home_folder


@pytest.mark.parametrize("data_home", [None, "", "/srv/data"])
def test_the_data_folder_is_the_platforms(monkeypatch, tmp_path, data_home):
    monkeypatch.delenv("EDGENIR_HOME", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    if data_home is not None:
        monkeypatch.setenv("XDG_DATA_HOME", data_home)
    assert home_folder() == platformdirs.user_data_path("edgenir", appauthor=False)
