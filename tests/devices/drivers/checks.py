from contextlib import contextmanager

import pytest

from edgenir_devices.errors import DeviceError


@contextmanager
def device_error(code, match=None):
    with pytest.raises(DeviceError, match=match) as caught:
        yield
    assert caught.value.code == code


def codes(spectra):
    return [reason.code for reason in (*spectra.faults.values(), *spectra.cautions)]
