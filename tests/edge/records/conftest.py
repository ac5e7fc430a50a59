import pytest

from edgenir.records import Records
from tests.helpers import edgenir_cli, mixtures, write_table


@pytest.fixture
def records():
    with Records() as store:
        yield store


@pytest.fixture
def scan_mixtures(fat_model_file, tmp_path):
    """Scans simulated mixtures with the command, and gives the mixtures."""

    def scan(count, *options):
        spectra = mixtures(count, seed=5)
        table = write_table(tmp_path / "mixtures.csv", spectra)
        device = f"sim:{table}?signal=absorbance"
        edgenir_cli("scan", fat_model_file, "--device", device, "--count", count, *options)
        return spectra

    return scan
