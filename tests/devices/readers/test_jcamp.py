import numpy as np
import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers import read_bytes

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
