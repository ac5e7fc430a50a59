"""A fruit's weight, from a load cell or a serial scale."""

from edgenir_devices.scale.weighing import Scale, Weight, open_scale

__all__ = ["Scale", "Weight", "open_scale"]
