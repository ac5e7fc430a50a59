import numpy as np
import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers import read_bytes
from tests.devices.readers.formats import made_files as made

VALUES = [1, 2, 3, 3, 2, 1, 0, -1, -2, -3]


def block(data, count=10, units="NANOMETERS", first=1000):
    return (
        f"##TITLE= made up\n##JCAMP-DX= 4.24\n##XUNITS= {units}\n##YUNITS= ABSORBANCE\n"
        f"##YFACTOR= 0.1 $$ note\n##FIRSTX= {first}\n##LASTX= {first * 2}\n##NPOINTS= {count}\n"
        f"##XYDATA= (X++(Y..Y))\n{data}\n##END=\n"
    ).encode()


@pytest.mark.parametrize(
    "data",
    [
        "1000 1 2 3 3 2\n1555 1 0 -1 -2 -3",
        "1000 1E0 2.0e+0 30E-1 3 2 1 0 -1 -2 -3",
        "1000+1+2+3+3+2+1+0-1-2-3",
        "1000ABCCBA@abc",
        "1000ABCTBA@abc",
        "1000AJJ%jjjjjj",
        "1000AJT%jX\n2000c",
        "1000AJT%\n1333CjX",
        "1000AJJCjjjjjj",
    ],
)
def test_each_encoding_gives_the_same_values(data):
    (spectra,) = read_bytes(block(data) + b"\x1a", "a.jdx")
    np.testing.assert_allclose(spectra.values[0], np.array(VALUES) / 10)


def test_a_repeat_count_may_have_several_digits():
    (spectra,) = read_bytes(block("1000AJS2", count=13), "a.jdx")
    np.testing.assert_allclose(spectra.values[0], np.arange(1, 14) / 10)


def test_micrometres_become_nanometres():
    (spectra,) = read_bytes(block("1ABCCBA@abc", units="MICROMETERS", first=1), "a.jdx")
    assert (spectra.axis[0], spectra.axis_unit) == (1000, "nm")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (block("1000AJT%\n1333DjX"), "check value"),
        (block("1000ABC"), "3 values"),
        (block("1000As99999999999"), "does not fit"),
        (block("1000 1 2 3 3 2 1 0 -1 -2 *3"), "other than numbers"),
        (block("1000ABCCBA@abc", units="HZ"), "HZ"),
        (block("1000ABCCBA@abc") + b"##TIT", "no value"),
    ],
)
def test_faults_are_named(content, cause):
    with pytest.raises(InputError, match=cause):
        read_bytes(content, "a.jdx")


@pytest.mark.parametrize(
    "entries",
    [
        "(Protein,11.41,%)\n(Ash,,%)",
        "( Protein, 11.41, % ) (Ash, ?, %)",
        "(Protein,11,41,%)\n(Ash,,%)",
        "<Protein>,11.41,<%>\n<Ash>,,<%>",
        "(<Protein>,11.41,<%>)",
    ],
)
def test_concentrations_become_columns(entries):
    label = "##CONCENTRATIONS= (NCU)\n"
    content = made.jcamp(labels=label + entries) + made.jcamp(labels=label + "(Ash,2,g/kg)")
    (spectra,) = read_bytes(content, "a.dx")
    assert spectra.columns == {"Protein (%)": ["11.41", ""], "Ash (g/kg)": ["", "2"]}


@pytest.mark.parametrize(
    ("entry", "header", "cell"),
    [
        ("(1,2-diol,3,ppm)", "1,2-diol (ppm)", "3"),
        ("(Fat (dry),<0.5,%)", "Fat (dry) (%)", "<0.5"),
        ("(Fat, crude,4.5,%)", "Fat, crude (%)", "4.5"),
        ("<C18:1>,7.5,<N.A.>", "C18:1", "7.5"),
        ("(pH,7,)", "pH", "7"),
    ],
)
def test_a_constituent_keeps_its_name(entry, header, cell):
    (spectra,) = read_bytes(made.jcamp(labels=f"##CONCENTRATIONS= (NCU)\n{entry}"), "a.dx")
    assert spectra.columns == {header: [cell]}


@pytest.mark.parametrize("signal", [None, "transmittance"])
@pytest.mark.parametrize(
    ("title", "y_units"), [("SpectrumID=7", "Intensity"), ("X: DARK SPECTRUM", "Transmittance")]
)
def test_raw_counts_beside_samples_are_left_out(signal, title, y_units, caplog):
    lamp = made.jcamp(title, y_units, values=made.AXIS * 30)
    content = made.jcamp("a", "Transmittance") + lamp + made.jcamp("b", "Transmittance") + lamp
    (spectra,) = read_bytes(content, "a.dx", signal=signal)
    assert (list(spectra.samples), spectra.signal) == (["a", "b"], "transmittance")
    assert "left out 2" in caplog.text
    assert len(read_bytes(lamp, "lamp.dx")[0]) == 1


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (block("1000AJT%jX\n2000@"), "check value"),
        (block("1000AJT%jX").replace(b"##XY", b"##FIRSTY= .3\n##XY"), "FIRSTY"),
        (
            block("1000AJT%jX").replace(b"##XY", b"##FIRSTY=.3\n##MAXY=-.3\n##MINY=.3\n##XY"),
            "FIRSTY",
        ),
    ],
)
def test_one_wrong_check_field_is_only_noted(content, note, caplog):
    (spectra,) = read_bytes(content, "a.jdx")
    np.testing.assert_allclose(spectra.values[0], np.array(VALUES) / 10)
    assert note in caplog.text


@pytest.mark.parametrize("labels", [b"##YFACTOR= 10\n##FIRSTY= .1\n##MAXY= .3", b"##FIRSTY= .1"])
def test_a_wrong_or_lost_factor_is_refused(labels):
    with pytest.raises(InputError, match="FIRSTY"):
        read_bytes(block("1000AJT%jX").replace(b"##YFACTOR= 0.1", labels), "a.jdx")
