"""A fruit's size and blemishes, from pictures, a video or a camera. Needs the camera extra."""
