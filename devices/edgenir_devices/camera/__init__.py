"""Frames from cameras, videos and picture files. Needs the camera extra."""
