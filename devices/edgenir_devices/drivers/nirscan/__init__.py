"""The TI NIRscan Nano and InnoSpectra's units, over USB or Bluetooth."""

from edgenir_devices.drivers.nirscan.driver import NirScan

__all__ = ["NirScan"]
