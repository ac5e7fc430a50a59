import csv

import cv2
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from tests.fruit import BLACK, backdrop, render, save, save_video, write_columns
from tests.helpers import edgenir_cli, json_lines


def measure(*arguments):
    return json_lines(edgenir_cli("measure", *arguments, "--format", "json"))


def test_each_picture_gives_a_line_and_a_refusal_does_not_stop_the_rest(mango, tmp_path):
    empty, broken = save(tmp_path / "empty.jpg", backdrop()), tmp_path / "broken.png"
    broken.write_text("no picture")
    run = edgenir_cli("measure", empty, broken, mango, "--mm-per-pixel", 0.4, "--format", "json")
    *refused, found = json_lines(run)
    assert run.exit_code == 3
    assert [(each["length_mm"], each["reasons"][0]["code"]) for each in refused] == [
        (None, "no-fruit"),
        (None, "unreadable"),
    ]
    assert found["file"] == str(mango)
    assert (found["length_mm"], found["width_mm"]) == pytest.approx((144, 92), rel=0.02)
    assert found["defect_cm2"] == pytest.approx(1.96, rel=0.1)
    assert edgenir_cli("measure", broken).exit_code == 1


def test_without_a_scale_only_the_share_is_given(mango):
    (found,) = measure(mango)
    assert {found[name] for name in ("length_mm", "width_mm", "defect_cm2", "volume_ml")} == {None}
    assert found["defect_share"] == pytest.approx(1222 / (np.pi * 180 * 115), rel=0.1)


def test_the_scale_is_fitted_on_a_known_object_and_holds_for_that_size_of_picture(mango, tmp_path):
    disc = save(tmp_path / "disc.png", cv2.circle(backdrop(), (300, 220), 150, BLACK, -1))
    assert measure(disc, "--known-length", 120)[0]["mm_per_pixel"] == pytest.approx(0.4, rel=0.01)
    assert measure(mango)[0]["length_mm"] == pytest.approx(144, rel=0.02)
    other = save(tmp_path / "other.png", render(on=backdrop(size=(800, 600)))[0])
    assert measure(other)[0]["reasons"][0]["code"] == "other-picture-size"


def test_the_scale_is_fitted_on_a_table_whose_sizes_must_agree(mango, tmp_path):
    save(tmp_path / "small.png", render(250, 170)[0])
    sizes = {"file": ["mango.png", "small.png"], "length_cm": [14.4, 10], "width_mm": [92, ""]}
    table = write_columns(tmp_path / "sizes.csv", sizes)
    assert measure("--fit-scale", table)[0]["mm_per_pixel"] == pytest.approx(0.4, rel=0.01)
    write_columns(table, {**sizes, "length_cm": [14.4, 13]})
    assert "disagree" in edgenir_cli("measure", "--fit-scale", table).stderr
    assert measure(mango)[0]["length_mm"] == pytest.approx(144, rel=0.02)


def test_the_volume_is_scikit_learns_regression_within_the_fitted_sizes(mango, tmp_path):
    sizes = np.random.default_rng(0).uniform([110, 70], [160, 105], (20, 2))
    volumes = np.pi / 6000 * sizes[:, 0] * sizes[:, 1] ** 2
    columns = {"length_mm": sizes[:, 0], "width_mm": sizes[:, 1], "volume_ml": volumes}
    measure("--fit-volume", write_columns(tmp_path / "volumes.csv", columns))
    (found,) = measure(mango, "--mm-per-pixel", 0.4)
    expected = LinearRegression().fit(sizes, volumes).predict([[found["length_mm"], 92]])
    assert found["volume_ml"] == pytest.approx(expected[0], abs=2)
    assert measure(mango, "--mm-per-pixel", 0.2)[0]["volume_ml"] is None
    few = write_columns(tmp_path / "few.csv", {name: each[:3] for name, each in columns.items()})
    assert "at least 6" in edgenir_cli("measure", "--fit-volume", few).stderr


def test_a_video_or_a_series_of_a_rolling_fruit_gives_one_answer(tmp_path):
    belt, spots = backdrop(size=(400, 240)), [(0.1, 0, 12), (-0.3, 180, 12)]
    frames = [
        render(150, 100, centre=(10 * at, 120), on=belt, spots=spots, roll=20 * at)[0]
        for at in range(42)
    ]
    series = [save(tmp_path / f"{at}.png", frames[at]) for at in range(10, 30)]
    for source in [save_video(tmp_path / "belt.avi", frames)], [*series, "--one-fruit"]:
        (found,) = measure(*source, "--mm-per-pixel", 1)
        assert found["length_mm"] == pytest.approx(150, rel=0.02)
        assert found["defect_cm2"] == pytest.approx(2 * np.pi * 1.2**2, rel=0.1)
    empty = save_video(tmp_path / "empty.avi", [belt] * 5)
    assert measure(empty)[0]["reasons"][0]["code"] == "no-fruit"


def test_a_camera_gives_fruit_until_it_is_unplugged(camera):
    camera([render()[0]] * 4 + [backdrop()] * 3)
    run = edgenir_cli("measure", "--camera", 0, "--format", "json")
    assert [each["frames"] for each in json_lines(run)] == [4]
    assert (run.exit_code, "Camera 0 gives no picture" in run.stderr) == (1, True)


def test_an_annotated_picture_replaces_no_file(mango, tmp_path):
    for _ in range(2):
        measure(tmp_path, "--annotate", tmp_path)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["mango.measured.1.png", "mango.measured.png", "mango.png"]
    drawn = cv2.imread(str(tmp_path / names[0]))[:480]
    rows, columns = np.nonzero(cv2.inRange(drawn, (150, 0, 150), (255, 80, 255)))
    assert (columns.mean(), rows.mean()) == pytest.approx((344, 273), abs=4)  # round the spot


def test_a_files_name_stays_text_in_a_spreadsheet(mango):
    run = edgenir_cli("measure", mango.rename(mango.with_name("=1+1.png")), "--format", "csv")
    assert next(csv.DictReader(run.stdout.splitlines()))["sample"] == "'=1+1"


@pytest.mark.parametrize("scale", ["0", "-1", "nan", "inf"])
def test_an_impossible_scale_is_an_error(mango, scale):
    assert "A pixel is" in edgenir_cli("measure", mango, "--mm-per-pixel", scale).stderr


def test_real_photos_are_measured_and_worse_grades_have_more_defect(shared):
    folders = [shared / "data/mango-photos/images" / name for name in ("extra", "first", "second")]
    shares = [[each["defect_share"] for each in measure(folder)] for folder in folders]
    assert sum(share is not None for each in shares for share in each) >= 115
    assert (np.diff(np.nanmedian(np.array(shares, dtype=float), axis=1)) > 0).all()
