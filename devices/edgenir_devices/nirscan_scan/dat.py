"""The `.dat` files of TI's and InnoSpectra's programs: a scan, then its reference."""

import struct
from pathlib import PurePath

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.nirscan_scan import blob
from edgenir_devices.nirscan_scan.scan import Scan, text_field, to_spectra
from edgenir_devices.spectra import Spectra

# InnoSpectra's program saves two records that are already decoded, and a trailer.
_RECORD_BYTES = 10_592
_INNOSPECTRA_BYTES = 2 * _RECORD_BYTES + 100
_RECORD_HEADER = struct.Struct("<I28xhhHH56x8s4xB55xBx50s")
_WAVELENGTHS_AT, _INTENSITIES_AT, _COUNT_AT = 216, 7128, 10_584


def is_dat(content: bytes) -> bool:
    """Return whether this is a `.dat` file, even a cut one, so that its error can say so."""
    return blob.is_blob(content) or _is_record(content)


def decode_dat(content: bytes, name: str) -> Spectra:
    """Return a file's absorbance, or its counts if it holds no reference."""
    try:
        scans = _ti_scans(content) if blob.is_blob(content) else _innospectra_scans(content)
        spectra = to_spectra(*scans)
    except InputError as error:
        raise InputError(
            f"{name} cannot be read as a NIRscan scan: {error}. "
            "Use the CSV file that the maker's program saves beside it, or scan again."
        ) from error
    return spectra.replace(samples=[PurePath(name).stem])


def _ti_scans(content: bytes) -> tuple[Scan, Scan | None]:
    sample, reference = content[: blob.BLOB_BYTES], content[blob.BLOB_BYTES :]
    return blob.decode_blob(sample), blob.decode_blob(reference) if reference else None


def _innospectra_scans(content: bytes) -> tuple[Scan, Scan]:
    if len(content) != _INNOSPECTRA_BYTES:
        raise InputError(f"it has {len(content)} bytes, and should have {_INNOSPECTRA_BYTES}")
    sample, reference = _record(content), _record(content[_RECORD_BYTES:])
    if sample.gain != reference.gain:
        raise InputError("its reference has another gain, and may or may not be scaled already")
    return sample, reference


def _is_record(content: bytes) -> bool:
    if len(content) < _RECORD_HEADER.size:
        return False
    version, *_, count, table = _RECORD_HEADER.unpack_from(content)
    try:
        return version == 1 and 300 < blob.section_table(table, count)[0].start_nm < 3000
    except InputError:
        return False


def _record(content: bytes) -> Scan:
    if not _is_record(content):
        raise InputError("its layout is not that of a scan")
    _, *sensors, serial, gain, section_count, table = _RECORD_HEADER.unpack_from(content)
    sections = blob.section_table(table, section_count)
    (count,) = struct.unpack_from("<i", content, _COUNT_AT)
    if count != sum(section.points for section in sections) or count > blob.MAX_SAMPLES:
        raise InputError(f"its {count} points do not match its settings")
    wavelengths = np.frombuffer(content, "<f8", count, _WAVELENGTHS_AT)
    intensities = np.frombuffer(content, "<i4", count, _INTENSITIES_AT).astype(np.float64)
    readings = blob.sensor_readings(*sensors)
    return Scan(wavelengths, intensities, gain, sections, text_field(serial), readings)
