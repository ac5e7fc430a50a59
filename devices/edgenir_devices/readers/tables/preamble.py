"""What the lines above a table say about the scan and the instrument."""

import re
from typing import Any

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column, plain_name
from edgenir_devices.readers.source import COPY_AGAIN
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.words import instrument_name, signal_in, unit_in
from edgenir_devices.signals import UNKNOWN

_NIRSCAN_POINTS = ("digitalresolution", "numberofmeasurementpoints")
_OTHER_POINTS = ("numberofxvalues", "numberofpixelsinspectrum", "numberofpixelsinprocessedspectrum")
_SIGNAL_KEYS = ("signal", "y_units", "y_unit", "y_axis", "data_type", "mode", "spectrum_type")
_REFERENCE_COLUMN = 7  # from here on, InnoSpectra repeats its keys for the reference scan


class Preamble:
    """Lines of `key, value` or `key: value`. Of a repeated key, `fields` keeps the first."""

    def __init__(self, grid: Grid, end: int) -> None:
        self.fields: dict[str, str] = {}
        self._points = 0
        self._closes_with_arrows = False
        for index in range(end):
            key, *values = grid.cells(index)[:_REFERENCE_COLUMN]
            if not any(values) or grid.delimiter == " ":
                key, _, value = grid.text(index).strip(grid.delimiter).partition(":")
                values = [value.strip("\0 \t")]
            key = key.strip("#: ")
            if key and values[0]:
                self.fields.setdefault(key, values[0])
            if plain_name(key) in _NIRSCAN_POINTS + _OTHER_POINTS:
                self._points += sum(
                    int(value) for value in values if re.fullmatch(r"\d{1,9}", value)
                )
            self._closes_with_arrows |= key.startswith(">>>>>Begin Processed")
        self.is_nirscan = bool(self._get("scan_config_name", "scan_config_type"))

    def _get(self, *keys: str) -> str:
        return self.fields.get(find_column(self.fields, *keys) or "", "")

    @property
    def instrument(self) -> str:
        if self.is_nirscan:
            from edgenir_devices import nirscan_scan

            return nirscan_scan.instrument_name(self._get("serial_number"))
        serial = self._get("spectrometer", "spectrometers", "serial_number")
        return instrument_name(self._get("instrument", "model_name"), serial)

    @property
    def signal(self) -> str:
        stated = self._get(*_SIGNAL_KEYS)
        return signal_in(stated) if stated else UNKNOWN

    @property
    def axis_unit(self) -> str | None:
        return unit_in(self._get("x_units", "x_unit", "x_axis", "wavelength_units", "axis_unit"))

    def meta(self) -> dict[str, Any]:
        time = self._get("host_date_time", "data_date_time", "date")
        return {
            "format": "nirscan" if self.is_nirscan else "table",
            "time": time,
            "header": self.fields,
        }

    def check_whole(self, points: int, trailer: str) -> None:
        """Refuse fewer points than stated. Ocean's count is too low for a spliced trace."""
        if points < self._points:
            raise InputError(
                f"It has {points} of the {self._points} points it states. {COPY_AGAIN}"
            )
        if self._closes_with_arrows and ">>>>>" not in trailer:
            raise InputError(f"It is cut: the closing >>>>> line is missing. {COPY_AGAIN}")
