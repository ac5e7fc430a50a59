"""Real files, against values that other programs confirmed."""

import json
import shutil

import jcamp
import numpy as np
import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers import iter_spectra, read, read_bytes, to_floats

REFUSED = {"tables/DataMais.csv": "no axis"}
UNIT_NEEDED = {"opus_dpt/peach_juice.dpt", "thermo_spa/IR.CSV"}
SIGNALS = {
    "raman_intensity": "raman",
    "kubelka_munk": "kubelka-munk",
    "reflectance_or_transmittance": "reflectance",
}


def test_every_file_gives_its_values(shared):
    expected = json.loads((shared / "formats/expected.json").read_text())
    assert len(expected) >= 50
    for name, facts in expected.items():
        path = shared / "formats" / name
        if name in REFUSED or name in UNIT_NEEDED:
            with pytest.raises(InputError, match=REFUSED.get(name, "--axis-unit")):
                read(path)
        if name not in REFUSED:
            unit = facts["axis_unit"] if name in UNIT_NEEDED else None
            check(name, list(iter_spectra(path, axis_unit=unit)), facts)


def check(name, blocks, facts):
    first = blocks[0]
    assert sum(map(len, blocks)) == facts["n_spectra"], name
    assert (len(first.axis), first.axis_unit) == (facts["n_points"], facts["axis_unit"]), name
    found = [*first.axis[[0, -1]], *first.values[0, [0, facts["middle_index"], -1]]]
    wanted = [facts[key] for key in ("x_first", "x_last", "y_first", "y_middle", "y_last")]
    np.testing.assert_allclose(found, wanted, rtol=1e-5, err_msg=name)
    signal = SIGNALS.get(facts["y_kind"], facts["y_kind"])
    signal += "-percent" if facts["y_scale"] == "percent" else ""
    stated = facts["y_kind_basis"] == "stated in the file" and name not in UNIT_NEEDED
    assert first.signal in ([signal] if stated else [signal, "unknown"]), name
    assert bool(first.faults) == name.endswith("20230827093819.csv"), name


@pytest.mark.parametrize("name", ["PE1800.DX", "compound.jdx", "example_compound_file.jdx"])
def test_jcamp_agrees_at_every_point_with_the_jcamp_package(shared, name):
    path = shared / "formats/jcamp" / name
    theirs = jcamp.readfile(str(path))
    ours = [row for block in iter_spectra(path) for row in block.values]
    for mine, child in zip(ours, theirs.get("children", [theirs]), strict=True):
        np.testing.assert_allclose(mine, child["y"])


def test_a_reference_of_zeros_asks_for_another_scan(shared):
    spectra = read(shared / "formats/nirscan_csv/20230827093819.csv")
    assert spectra.faults[0].code == "no-light"
    assert to_floats(spectra.columns["temperature_system"]) == [38.74]


@pytest.mark.parametrize(
    ("name", "instrument"),
    [
        ("opus/MMP_2107_Test1.001", "Tango 200265"),
        ("nirscan_csv/acetaminophen_01.csv", "NIRscan 6100014"),
        ("scio/SCIO_scans_from_tech_support.csv", "E036D39ADE70A12D"),
    ],
)
def test_the_instrument_is_named(shared, name, instrument):
    assert read(shared / "formats" / name).instruments[0] == instrument


def test_content_decides_the_format(shared):
    for name in ("opus/test_spectra.0", "spc/nir.spc", "jcamp/PE1800.DX", "neospectra/127.xlsx"):
        path = shared / "formats" / name
        (renamed,) = read_bytes(path.read_bytes(), "scan.csv")
        np.testing.assert_array_equal(renamed.values, read(path).values)


def test_a_dat_file_and_its_csv_are_one_scan(shared, tmp_path):
    for path in (shared / "instruments/golden/nirscan").glob("*_gui_*"):
        shutil.copy(path, tmp_path)
    from_folder, from_dat = read(tmp_path), read(sorted(tmp_path.glob("*.dat")))
    assert len(from_folder) == 4
    assert from_folder.instruments == from_dat.instruments
    np.testing.assert_allclose(from_folder.values, from_dat.values, atol=1e-4)


def test_an_opus_file_and_its_export_are_one_scan(shared, tmp_path):
    for path in (shared / "formats/opus_dpt").glob("peach_juice.*"):
        shutil.copy(path, tmp_path)
    assert len(read(tmp_path)) == len(read(tmp_path, axis_unit="cm-1")) == 1


@pytest.mark.parametrize(
    ("name", "shape", "ends", "values"),
    [
        ("foss/VALK10.NIR", (203, 1050), (400, 2498), (0.0998566, 1.1715517, 2.6087713)),
        ("asd/3L9257.000", (1, 2151), (350, 2500), (0.0268232, 0.3176442, 0.3356252)),
        ("asd/v6sample00000.asd", (1, 2151), (350, 2500), (0.6756719, 0.8788362, 0.2585362)),
        ("asd/v7_field_44231B009.asd", (1, 2151), (350, 2500), (0.0870335, 0.4108698, 0.3372353)),
        ("matlab/eigenvector_corn.mat", (80, 700), (1100, 2498), (0.0444948, 0.311734, 0.730594)),
    ],
)
def test_foss_asd_and_matlab_files_give_their_values(shared, name, shape, ends, values):
    spectra = read(shared / "formats" / name)
    assert (spectra.values.shape, tuple(spectra.axis[[0, -1]])) == (shape, ends)
    np.testing.assert_allclose(spectra.values[0, [0, shape[1] // 2, -1]], values, rtol=1e-5)
