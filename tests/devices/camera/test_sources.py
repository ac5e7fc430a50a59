import struct
import zlib

import cv2
import numpy as np
import pytest

from edgenir import EdgenirError
from edgenir_devices.camera.sources import expand, read_picture, video_frames
from tests.fruit import render, save, save_video

PICTURE = render(noise=2)[0]


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("plain.bmp", PICTURE),
        ("deep.png", PICTURE.astype(np.uint16) * 257),
        ("deep.tif", PICTURE.astype(np.uint16) * 257),
        ("opaque ü.PNG", cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA)),
    ],
)
def test_other_ways_of_saving_give_the_same_picture(tmp_path, name, stored):
    assert np.array_equal(read_picture(save(tmp_path / name, stored)), PICTURE)


def test_what_is_transparent_is_white(tmp_path):
    layers = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA)
    layers[:, :320, 3] = 0
    picture = read_picture(save(tmp_path / "cut-out.png", layers))
    assert (picture[:, :320] == 255).all()
    assert np.array_equal(picture[:, 320:], PICTURE[:, 320:])


def test_a_photo_is_turned_upright(tmp_path):
    path = save(tmp_path / "phone.jpg", PICTURE)
    as_stored, content = read_picture(path), path.read_bytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    path.write_bytes(content[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + content[2:])
    assert np.array_equal(read_picture(path), np.rot90(as_stored, -1))


def claiming_900_megapixels(png):
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("empty.png", lambda content: b""),
        ("text.jpg", lambda content: b"not a picture"),
        ("cut.png", lambda content: content[: len(content) // 2]),
        ("cut.jpg", lambda content: content[: len(content) // 2]),
        ("gap.jpg", lambda content: content[:20_000] + content[24_096:]),
        ("huge.png", claiming_900_megapixels),
    ],
)
def test_a_damaged_picture_is_an_error_and_nothing_else_is_printed(tmp_path, capfd, name, damage):
    path = save(tmp_path / name, PICTURE)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(EdgenirError, match=f"{name} is damaged"):
        read_picture(path)
    assert capfd.readouterr().err == ""


def test_a_video_that_is_cut_short_is_an_error(tmp_path):
    path = save_video(tmp_path / "belt.avi", [PICTURE] * 10)
    assert len(list(video_frames(path))) == 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EdgenirError, match="cut short"):
        list(video_frames(path))


def test_a_folder_stands_for_its_own_pictures(tmp_path):
    with pytest.raises(EdgenirError, match="holds no picture"):
        expand([tmp_path])
    for name in ("b.JPG", "a.png", "a.measured.png", "._a.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in expand([tmp_path])] == ["a.png", "b.JPG"]


def test_a_folders_pictures_come_in_the_order_of_their_numbers_and_none_is_lost(tmp_path):
    names = ["frame2.jfif", "frame9.HEIC", "frame10.png"]
    (tmp_path / ".thumbnails").mkdir()
    for name in (*names, ".thumbnails/frame2.png"):
        (tmp_path / name).write_bytes(b"picture")
    assert [path.name for path in expand([tmp_path])] == names
    with pytest.raises(EdgenirError, match="Save it as JPEG"):
        read_picture(tmp_path / "frame9.HEIC")
