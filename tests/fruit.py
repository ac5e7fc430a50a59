"""Rendered fruit of known size: an ellipsoid, lit from above, that can roll on its long axis."""

import cv2
import numpy as np

# Blue, green, red.
GREEN, YELLOW, RED = (45, 150, 80), (40, 195, 225), (45, 45, 185)
BLACK, BROWN, SCAB = (22, 24, 28), (28, 48, 78), (88, 92, 100)
MOULD, RUSSET = (205, 210, 208), (60, 110, 150)
WHITE, GREY, DARK, BLUE = (235, 238, 238), (150, 152, 150), (24, 22, 22), (170, 80, 30)


def backdrop(colour=WHITE, size=(640, 480)):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def render(
    length=360,
    width=230,
    angle=0.0,
    *,
    centre=None,
    skin=GREEN,
    blush=None,
    on=WHITE,
    spots=(),
    spot_colour=BLACK,
    roll=0.0,
    bend=0.0,
    stalk=False,
    shadow=False,
    glare=False,
    noise=0.0,
):
    """The picture, and the area of the spots that it shows, in pixels.

    `on` is a colour or a picture. A spot is (place along the length from -1 to 1, degrees round
    the girth from the camera, radius in pixels).
    """
    picture = (on if isinstance(on, np.ndarray) else backdrop(on)).astype(np.float32)
    rows, columns = picture.shape[:2]
    centre = centre or (columns / 2 + 0.3, rows / 2 - 0.2)
    y, x = np.mgrid[:rows, :columns].astype(np.float32)
    x, y = x - centre[0], y - centre[1]
    cos, sin = float(np.cos(np.radians(angle))), float(np.sin(np.radians(angle)))
    a, b = length / 2, width / 2
    along = x * cos + y * sin
    across = y * cos - x * sin - bend * b * np.cos(np.pi * np.clip(along / a, -1, 1))

    def paint(colour, cover):
        picture[:] += (np.float32(colour) - picture) * np.clip(cover, 0, 1)[..., None]

    if shadow:
        cast = np.hypot((along - 0.12 * a) / a, (across - 0.25 * b) / b)
        picture *= 1 - 0.5 * np.clip((1.05 - cast) * 8, 0, 1)[..., None]
    if stalk:
        paint((35, 70, 95), (abs(across) < 0.08 * b) & (along > 0) & (along < 1.25 * a))
    radial = np.hypot(along / a, across / b)
    height = np.sqrt(np.clip(1 - radial**2, 0, 1))
    surface = np.full_like(picture, skin)
    if blush:
        surface += (np.float32(blush) - surface) * np.clip(0.5 + 1.5 * along / a, 0, 1)[..., None]
    spotted = np.zeros((rows, columns), np.float32)
    for place, degrees, radius in spots:
        girth, turn = b * (1 - place**2) ** 0.5, np.radians(degrees + roll)
        offsets = (
            along - place * a,
            across - girth * np.sin(turn),
            b * height - girth * np.cos(turn),
        )
        distance = np.sqrt(sum(offset**2 for offset in offsets))
        spotted = np.maximum(spotted, np.clip(radius - distance + 0.5, 0, 1), dtype=np.float32)
    surface += (np.float32(spot_colour) - surface) * spotted[..., None]
    surface *= (0.55 + 0.45 * height)[..., None]
    if glare:
        shine = 1.5 * np.exp(-((along + 0.3 * a) ** 2 + (across + 0.4 * b) ** 2) / (0.15 * b) ** 2)
        surface += (255 - surface) * np.clip(shine, 0, 1)[..., None]
    cover = np.clip((1 - radial) * b + 0.5, 0, 1)
    paint(surface, cover)
    picture = cv2.GaussianBlur(picture, (0, 0), 0.7)
    if noise:
        picture += noise * np.random.default_rng(0).standard_normal(picture.shape, np.float32)
    return np.clip(picture + 0.5, 0, 255).astype(np.uint8), float((spotted * cover).sum())


def save(path, picture):
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
    return path


def save_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def graded_fruit(count, seed=0):
    """Simulated Cat Chu mangoes: columns of features, and the grade of the true values."""
    random = np.random.default_rng(seed)
    length = random.uniform(102, 165, count)
    width = 0.66 * length + random.normal(0, 4, count)
    volume = np.pi / 6 * length * width**2 / 1000
    defect = random.gamma(1.5, 1.6, count)
    ranks = [2 - np.digitize(length, [121, 141]), np.digitize(defect, [3, 5])]
    columns = {
        "length_mm": length + random.normal(0, 1, count),
        "width_mm": width,
        "volume_ml": -1000 + 5.6 * length + 9.5 * width,
        "weight_g": 0.8 * volume + random.normal(0, 10, count),
        "defect_cm2": defect * random.normal(1, 0.04, count),
    }
    columns = {name: values.round(1).tolist() for name, values in columns.items()}
    return {**columns, "grade": [str(rank + 1) for rank in np.max(ranks, axis=0)]}


def write_columns(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path
