import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.spectra import Reason, stack
from tests.helpers import codes, column, edgenir_cli, json_lines, mixtures, write_table

SCANS = mixtures(12, seed=3, scans=4)
FAT = column(SCANS, "fat")
LEAN, FATTY = SCANS[FAT.min() == FAT], SCANS[np.sort(FAT)[-8] == FAT]


def pooled(model, *scans):
    together = stack(scans)
    (result,) = model.predict(together, groups=["A"] * len(together))
    return result


def test_good_scans_are_averaged_with_their_spread(fat_model):
    each = fat_model.predict(LEAN).raw[:, 0]
    dark = LEAN[0].replace(faults={0: Reason("no-light", "Dark.")})
    result = pooled(fat_model, dark, LEAN)
    assert (result.sample, result.verdict) == ("A", "pass")
    assert result.predictions["fat"].value == pytest.approx(each.mean())
    assert result.repeats == (5, 4, {"fat": pytest.approx(each.std(ddof=1))}, ())


def test_a_scan_that_disagrees_is_named_and_withholds_the_verdict(fat_model):
    result = pooled(fat_model, LEAN[:2], FATTY[0], LEAN[2:])
    assert (result.repeats.disagreeing, result.verdict) == ((3,), "inconclusive")
    assert codes(result) == ["repeats-disagree"] and "scan 3" in result.reasons[0].text


def test_one_lucky_scan_does_not_carry_a_foreign_sample(fat_model):
    foreign = LEAN.replace(values=LEAN.values + 0.1 * np.exp(-(((LEAN.axis - 1330) / 15) ** 2)))
    result = pooled(fat_model, LEAN[0], foreign)
    assert (result.status, result.repeats.used) == ("outlier", 0)
    low, high = map(int, result.reasons[0].text.split(" at ")[1].split(" nm")[0].split("-"))
    assert 1300 < low <= 1330 <= high < 1360


def test_predict_groups_across_files(fat_model, fat_model_file, tmp_path):
    files = [write_table(tmp_path / f"{part}.csv", SCANS[part::2]) for part in (0, 1)]
    command = ["predict", fat_model_file, *files, "--group", "Sample ID", "--format"]
    results = json_lines(edgenir_cli(*command, "json"))
    assert [result["sample"] for result in results] == SCANS.samples[::4]
    expected = fat_model.predict(SCANS).raw.reshape(12, 4).mean(axis=1)
    assert [result["predictions"]["fat"]["raw"] for result in results] == pytest.approx(
        expected, abs=0.2
    )
    assert "fat_spread" in edgenir_cli(*command, "csv").stdout
    assert "4 of 4 scans" in edgenir_cli(*command, "table").stdout
    assert "no column 'lot'" in edgenir_cli(*command[:-2], "lot").stderr


@given(st.lists(st.tuples(st.integers(0, 47), st.sampled_from("abc")), min_size=1, max_size=14))
def test_a_group_gets_the_same_answer_among_others(fat_model, picks):
    rows, labels = map(np.array, zip(*picks, strict=True))
    scans = SCANS[rows]
    scans.values[rows % 7 == 0, 3] = np.nan
    scans.values[rows % 5 == 0, 50] += 0.3
    together = fat_model.predict(scans, groups=labels)
    assert together.samples == list(dict.fromkeys(labels))
    assert together.reason_codes() == [tuple(codes(result)) for result in together]
    for result in together:
        alone = pooled(fat_model, scans[labels == result.sample])
        assert (result.status, result.reasons) == (alone.status, alone.reasons)
        assert result.repeats == alone.repeats._replace(spread=pytest.approx(alone.repeats.spread))
        assert result.predictions["fat"].raw == pytest.approx(alone.predictions["fat"].raw)


@given(st.integers(0, 11), st.integers(2, 4), st.floats(0, 0.2), st.floats(0, 0.004))
def test_the_plain_way_for_one_group_equals_the_general_way(fat_model, sample, count, mix, band):
    scans = SCANS[4 * sample + np.arange(count)]
    scans.values[0] += mix * (FATTY.values[0] - scans.values[0])  # may disagree
    scans.values[1] += band * np.exp(-(((scans.axis - 1330) / 15) ** 2))  # may widen the interval
    alone = pooled(fat_model, scans)
    general = fat_model.predict(stack([scans, LEAN[0]]), groups=["A"] * count + ["B"])[0]
    assert (alone.status, alone.verdict) == (general.status, general.verdict)
    assert (alone.reasons, list(alone.notes)) == (general.reasons, list(general.notes))
    assert alone.repeats == general.repeats._replace(spread=pytest.approx(general.repeats.spread))
    assert alone.predictions["fat"] == pytest.approx(general.predictions["fat"])
