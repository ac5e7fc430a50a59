"""Scans of the TI NIRscan Nano and the InnoSpectra units, as sent over USB or saved as `.dat`."""

from edgenir_devices.nirscan_scan.dat import decode_dat, is_dat
from edgenir_devices.nirscan_scan.scan import instrument_name

__all__ = ["decode_dat", "instrument_name", "is_dat"]
