"""Image analysis: a fruit's outline, size and blemishes. Needs the camera extra."""
