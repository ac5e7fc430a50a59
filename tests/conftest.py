import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["SOURCE_DATE_EPOCH"] = "1767225600"  # so that checksums survive midnight
os.environ.pop("EDGENIR_AUTHOR", None)
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(variable, "1")  # the tests run side by side

collect_ignore_glob = ["*/make.py"]  # they write fixtures, and must not be imported for doctests
SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EDGENIR_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def fat_model():
    """PLS on simulated mixtures, with a limit of 20 %."""
    from edgenir_models.training import train
    from tests.helpers import mixtures

    options = {"steps": "savgol:window=7", "limits": ["fat<=20"], "units": {"fat": "%"}}
    return train(mixtures(80), "fat", method="pls", name="fat", **options)


@pytest.fixture
def fat_model_file(fat_model, tmp_path):
    fat_model.save(tmp_path / "fat.enir")
    return tmp_path / "fat.enir"


@pytest.fixture
def heard():
    """What training and conversion log during the test."""
    from edgenir_converters.notices import collected

    with collected() as notices:
        yield notices
