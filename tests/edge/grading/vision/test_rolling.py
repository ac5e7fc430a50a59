"""Several frames of rendered fruit, rolling or passing."""

import pytest

from edgenir.grading.vision.tracking import FruitTracker, combine, measure_frame
from tests.fruit import BLACK, backdrop, render

EMPTY = backdrop(size=(320, 240))


def frame(x=160, length=150, on=EMPTY, **looks):
    return render(length, 0.66 * length, 10, centre=(x, 120), on=on, **looks)[0]


def true_area(spots):
    """Each spot as it looks when it faces the camera."""
    return sum(render(150, 99, on=EMPTY, spots=[(at, 0, size)])[1] for at, _, size in spots)


@pytest.mark.parametrize("step", [12, -25, 40])
@pytest.mark.parametrize(
    "spots",
    [[(0.1, 0, 11)], [(0, 0, 10), (0, 180, 10)], [(0.1, 0, 11), (-0.4, 120, 9), (0.5, 240, 8)]],
    ids=["one", "opposite", "three"],
)
def test_each_blemish_counts_once_in_a_turn_and_a_half(spots, step):
    frames = (frame(spots=spots, roll=step * at) for at in range(540 // abs(step)))
    assert combine(frames, "any").blemished == pytest.approx(true_area(spots), rel=0.1)


def test_a_fruit_at_rest_counts_as_in_one_frame():
    still = frame(spots=[(0.1, 30, 11)])
    assert combine([still] * 20, "any").blemished == pytest.approx(
        measure_frame(still, "any").blemished, rel=0.03
    )


def test_the_widest_side_gives_the_width():
    frames = [render(150, width, on=EMPTY)[0] for width in (80, 90, 100, 100, 90, 80)]
    fruit = combine(frames, "any")
    assert (fruit.length, fruit.width) == pytest.approx((150, 100), rel=0.02)


def passing(frames, max_frames=900):
    tracker = FruitTracker(max_frames)
    seen = [each for picture in frames for each in tracker.add(measure_frame(picture, "any"))]
    return [
        each.refusal.code if each.refusal else round(each.length, -1)
        for each in [*seen, *tracker.finish()]
    ]


def crossing(length):
    return [*(frame(x, length) for x in range(-40, 380, 30)), *[EMPTY] * 3]


def test_each_fruit_on_a_belt_is_answered_once():
    assert passing([*crossing(150), *crossing(120)]) == [150, 120]


def test_a_flicker_does_not_make_two_fruit():
    assert passing([frame()] * 4 + [EMPTY // 20] + [frame()] * 4) == [150]


def test_like_fruit_that_swap_places_stay_two():
    rest, both = [frame()] * 4, frame(240, 100, on=frame(80, 100))
    turned = render(150, 99, 70, centre=(160, 120), on=EMPTY)[0]
    assert passing([*rest, EMPTY, *rest]) == [150, 150]
    assert passing([*rest, both, *[frame(200)] * 4]) == [150, 150]
    assert passing([*rest, turned, turned]) == [150, 150]


def test_like_fruit_close_together_on_a_fast_belt_stay_two():
    assert passing([frame(x, 100) for x in (130, 200, 160, 230)]) == [100, 100]


def test_a_resting_fruit_is_answered_once():
    assert passing([frame()] * 12 + [EMPTY] * 3 + [frame(length=120)] * 6, 5) == [150, 120]


def test_fruit_that_is_never_seen_whole_and_alone_is_refused():
    two = frame(240, 100, on=frame(80, 100))
    frames = [*[frame(20)] * 5, *[EMPTY] * 3, *[two] * 5, *[EMPTY] * 3, *crossing(150)]
    assert passing(frames) == ["cut-by-edge", "two-fruits", 150]


@pytest.mark.parametrize(("sound", "rotten"), [(4, 4), (4, 1), (0, 1)])
def test_a_fruit_with_a_rotten_side_is_refused_once_and_never_measured(sound, rotten):
    frames = [frame()] * sound + [frame(skin=BLACK)] * rotten + [frame()] * sound
    assert passing([*frames, *[EMPTY] * 3, *crossing(120)]) == ["no-sound-skin", 120]


@pytest.mark.parametrize("gap", [0, 1, 2])
def test_two_fruit_in_turn_stay_two_with_little_or_no_empty_view_between_them(gap):
    assert passing([frame()] * 4 + [EMPTY] * gap + [frame(length=120)] * 4) == [150, 120]
    belt = [frame(x, 100) for x in range(70, 260, 30)]
    assert passing([*belt, *[EMPTY] * gap, *belt]) == [100, 100]


def test_a_fruit_that_takes_the_place_of_an_answered_one_is_answered():
    assert passing([frame()] * 8 + [frame(length=120)] * 8, 5) == [150, 120]


def test_a_fast_fruit_that_stops_stays_one():
    assert passing([frame(x, 100) for x in (70, 150, 230, 230, 230)]) == [100]


def test_pictures_of_two_fruit_are_not_combined():
    assert combine([frame(), frame(length=120)], "any").refusal.code == "fruit-changed"
