"""The TI NIRscan Nano and InnoSpectra's units. Not yet run on hardware."""

from edgenir_devices.drivers.nirscan.driver import NirScan

__all__ = ["NirScan"]
