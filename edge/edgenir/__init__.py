"""Near-infrared food testing on the device."""
