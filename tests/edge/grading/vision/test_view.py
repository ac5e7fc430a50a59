"""One picture of rendered fruit, whose true size and spots are known."""

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edgenir import EdgenirError
from edgenir.grading.vision.view import find_fruit
from edgenir_devices.camera.sources import read_picture
from edgenir_devices.spectra import Reason
from tests import fruit
from tests.fruit import backdrop, render

SPOTS = [(0.3, 20, 22), (-0.1, -10, 12)]


def assert_measures(picture, length, width, spotted, skin="any"):
    outline, blemishes = find_fruit(picture, skin)
    assert (outline.length, outline.width) == pytest.approx((length, width), rel=0.02)
    assert blemishes.area == pytest.approx(spotted, rel=0.1, abs=10)


@given(
    length=st.floats(200, 370),
    slimness=st.floats(0.5, 0.85),
    angle=st.floats(0, 360),
    looks=st.fixed_dictionaries(
        {
            "skin": st.sampled_from([fruit.GREEN, fruit.YELLOW, fruit.RED]),
            "blush": st.sampled_from([None, fruit.YELLOW, fruit.RED]),
            "on": st.sampled_from([fruit.WHITE, fruit.GREY, fruit.DARK, fruit.BLUE]),
            "spot_colour": st.sampled_from([fruit.BLACK, fruit.BROWN]),
            "noise": st.sampled_from([0, 3]),
            **dict.fromkeys(("stalk", "shadow", "glare"), st.booleans()),
        }
    ),
)
def test_any_fruit_at_any_angle_is_measured(length, slimness, angle, looks):
    spots = [(0.3, 20, 0.06 * length)]
    picture, spotted = render(length, slimness * length, angle, spots=spots, **looks)
    assert_measures(picture, length, slimness * length, spotted)


@pytest.mark.parametrize("on", [fruit.WHITE, fruit.DARK])
@pytest.mark.parametrize("skin", [fruit.GREEN, fruit.YELLOW, fruit.RED])
def test_stalk_shadow_glare_and_blush_are_no_blemish(skin, on):
    extras = {"stalk": True, "shadow": True, "glare": True, "blush": fruit.RED}
    view = find_fruit(render(340, 220, 30, skin=skin, on=on, **extras)[0])
    assert view.outline.length == pytest.approx(340, rel=0.02)
    assert view.blemishes.area < 0.001 * view.area


@pytest.mark.parametrize(
    "looks",
    [
        {"spots": [(0, 80, 50)]},
        {"spots": [(0.97, 0, 50)]},
        {"spots": [(0.2, 0, 90)]},
        {"spots": SPOTS, "spot_colour": (30, 60, 100)},
        {"spots": SPOTS, "spot_colour": fruit.SCAB},
        {"spots": SPOTS, "noise": 10},
    ],
    ids=["rim", "tip", "wide", "light brown", "grey", "grainy"],
)
def test_awkward_blemishes(looks):
    picture, spotted = render(360, 230, 20, **looks)
    assert_measures(picture, 360, 230, spotted)


@pytest.mark.parametrize("skin", [fruit.GREEN, fruit.YELLOW, fruit.RED])
@pytest.mark.parametrize(
    "colour",
    [fruit.MOULD, fruit.WHITE, (165, 175, 140), (170, 200, 210), fruit.RUSSET, None],
    ids=["mould", "white mould", "blue mould", "scar", "russet", "bruise"],
)
def test_pale_and_faint_blemishes_are_found_beside_glare(skin, colour):
    if (skin, colour) == (fruit.YELLOW, (170, 200, 210)):
        colour = (190, 200, 200)  # a cream patch on yellow skin is just what glare looks like
    colour = colour or tuple(0.72 * np.array(skin))
    looks = {"skin": skin, "spot_colour": colour, "glare": True, "noise": 2}
    picture, spotted = render(360, 230, 20, spots=[(0.2, 10, 45)], **looks)
    assert_measures(picture, 360, 230, spotted)


@pytest.mark.parametrize("skin", [fruit.GREEN, fruit.YELLOW, fruit.RED, (30, 90, 50)])
@pytest.mark.parametrize("light", [0.1, 0.4, 2])
@pytest.mark.parametrize("softness", [1, 8], ids=["window", "lamp"])
def test_white_light_added_to_the_skin_is_no_blemish(skin, light, softness):
    shine = cv2.circle(np.zeros((480, 640)), (290, 220), 14, light, -1)
    linear = (render(skin=skin)[0] / 255) ** 2.2 + cv2.GaussianBlur(shine, (0, 0), softness)[
        ..., None
    ]
    view = find_fruit((255 * np.minimum(linear, 1) ** (1 / 2.2)).round().astype(np.uint8))
    assert view.blemishes.area < 0.002 * view.area


@pytest.mark.parametrize("colour", [fruit.MOULD, fruit.BLACK])
@pytest.mark.parametrize("spot", [(0, 80, 60), (0.97, 0, 70)], ids=["side", "tip"])
def test_blue_shows_any_blemish_at_the_rim(colour, spot):
    picture, spotted = render(on=fruit.BLUE, spots=[spot], spot_colour=colour)
    outline, blemishes = find_fruit(picture)
    assert outline.length == pytest.approx(360, rel=0.02)
    assert blemishes.area == pytest.approx(spotted, rel=0.25)


def test_a_blemish_over_most_of_the_skin_counts_whole():
    picture, spotted = render(spots=[(0.3, 0, 160)], spot_colour=(22, 62, 55))
    assert_measures(picture, 360, 230, spotted)


def test_browning_that_fades_in_is_a_blemish():
    view = find_fruit(render(blush=(45, 90, 140))[0])
    assert view.blemishes.area > 0.2 * view.area


@pytest.mark.parametrize("looks", [{"bend": 0.2}, {"bend": 0.3}, {"skin": (30, 140, 240)}])
def test_a_bent_or_orange_fruit_is_sound(looks):
    assert find_fruit(render(**looks)[0]).blemishes.area < 10


@pytest.mark.parametrize("zoom", [0.3, 6.25], ids=["thumbnail", "12 megapixels"])
def test_the_size_of_the_picture_does_not_matter(zoom):
    picture, spotted = render(360, 230, 70, spots=SPOTS)
    resized = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    assert_measures(resized, 360 * zoom, 230 * zoom, spotted * zoom**2)


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
def test_dithering_is_no_blemish(tmp_path, suffix):
    picture, spotted = render(360, 230, spots=SPOTS)
    PIL.Image.fromarray(picture[..., ::-1]).convert("P").save(path := tmp_path / f"a{suffix}")
    assert_measures(read_picture(path), 360, 230, spotted)


def test_the_green_preset_finds_only_green_skin():
    picture, spotted = render(360, 230, 40, on=(235, 232, 230), spots=[(0.2, 0, 30)])
    assert_measures(picture, 360, 230, spotted, "green")
    assert find_fruit(render(skin=fruit.RED, on=(235, 232, 230))[0], "green").code == "no-fruit"


def pair(first, second):
    return render(240, 150, centre=second, on=render(240, 150, centre=first)[0])[0]


def grey(picture):
    return np.repeat(picture[..., 1:2], 3, axis=2)


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (backdrop, "no-fruit"),
        (lambda: backdrop(fruit.DARK), "no-fruit"),
        (lambda: pair((160, 140), (470, 330)), "two-fruits"),
        (lambda: pair((200, 240), (438, 240)), "two-fruits"),
        (lambda: pair((320, 190), (330, 300)), "two-fruits"),
        (lambda: pair((260, 240), (390, 240)), "two-fruits"),
        (lambda: render(centre=(172, 240))[0], "cut-by-edge"),
        (lambda: render(centre=(320, 440))[0], "cut-by-edge"),
        (lambda: render(on=(90, 140, 185))[0], "background"),
        (lambda: render(55, 32)[0], "too-small"),
        (lambda: render(skin=fruit.BLACK)[0], "no-sound-skin"),
        (lambda: render(skin=(45, 90, 140))[0], "no-sound-skin"),
        (lambda: render(skin=(80, 130, 170))[0], "no-sound-skin"),
        (lambda: render(skin=(22, 55, 55))[0], "no-sound-skin"),
        (lambda: render(spots=[(0.97, 0, 70)], spot_colour=fruit.MOULD)[0], "odd-shape"),
        (lambda: render(spots=[(0.97, 0, 70)], on=fruit.DARK)[0], "odd-shape"),
        (lambda: cv2.circle(render()[0], (320, 240), 60, (255, 255, 255), -1), "glare"),
        (lambda: grey(render(on=fruit.DARK, skin=fruit.YELLOW)[0]), "no-colour"),
    ],
)
def test_a_refusal_names_its_cause(make, code):
    assert find_fruit(make()).code == code


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 7), st.integers(1, 7), st.just(3))),
    st.sampled_from([1, 40]),
    st.sampled_from(["any", "green"]),
)
def test_any_picture_is_measured_or_refused(blocks, zoom, skin):
    picture = cv2.resize(np.pad(blocks, ((1, 1), (1, 1), (0, 0))), None, fx=zoom, fy=zoom)
    view = find_fruit(picture, skin)
    assert isinstance(view, Reason) or 0 <= view.blemishes.area <= 1.05 * view.area


def test_an_array_that_is_no_picture_is_an_error():
    with pytest.raises(EdgenirError, match="8-bit BGR"):
        find_fruit(np.zeros((480, 640, 3)))
