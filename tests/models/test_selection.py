import numpy as np
import pytest

from edgenir.records import Records
from edgenir_devices.errors import InputError
from edgenir_models import select
from edgenir_models.maintenance.selection import _rank
from tests.helpers import AXIS, edgenir_cli, json_lines, mixtures, write_table


def unlabelled(count, seed=1, scans=1):
    return mixtures(count, seed, scans=scans).replace(columns={})


def names(chosen):
    return [each.sample for each in chosen]


def test_each_choice_is_the_best_by_brute_force():
    features = np.random.default_rng(0).normal(size=(25, 4))

    def variance(rows):
        covariance = np.linalg.inv(np.eye(4) + features[rows].T @ features[rows])
        return np.trace(features @ covariance @ features.T)

    taken = [3]
    for best, remaining in _rank(features, np.eye(4), np.arange(25) == 3, 6):
        assert best == min(set(range(25)) - set(taken), key=lambda at: variance([*taken, at]))
        taken.append(best)
        assert remaining == pytest.approx(variance(taken) / variance([3]))


def test_repeats_count_once_and_a_short_list_starts_a_long_one(heard):
    scans = unlabelled(12, scans=3)
    chosen = select(scans, 50)
    assert sorted(names(chosen)) == sorted(set(scans.samples)) and "Only 12" in heard[-1]
    assert all([scans.samples[row] for row in each.rows] == [each.sample] * 3 for each in chosen)
    assert select(scans, 4) == chosen[:4]


@pytest.mark.parametrize("with_model", [False, True])
def test_bad_scans_are_never_chosen(fat_model, with_model):
    scans = unlabelled(40)
    values = scans.values.copy()
    values[0, 5], values[1], values[2, 40] = np.nan, 0.5, 2
    values[3] = np.random.default_rng(0).normal(0.6, 0.1, len(AXIS))
    chosen = select(scans.replace(values=values), 40, model=fat_model if with_model else None)
    assert set(names(chosen)) == set(scans.samples[4:])


def test_a_model_is_taught_what_it_has_not_seen(fat_model):
    scans = unlabelled(60)
    band = 0.03 * np.exp(-(((AXIS - AXIS[len(AXIS) // 3]) / 25) ** 2))
    scans = scans.replace(values=scans.values + np.outer(np.arange(60) < 8, band))
    assert select(scans, 1, model=fat_model)[0].rows[0] < 8


def test_samples_with_a_value_are_not_chosen(fat_model):
    scans = unlabelled(20).replace(columns={"Fat (%)": ["12"] * 15 + [""] * 5})
    assert set(names(select(scans, 9, model=fat_model))) == set(scans.samples[15:])
    assert select(scans[:15], 3, model=fat_model) == select(unlabelled(20)[:15], 3, model=fat_model)


def test_small_and_bad_inputs():
    assert names(select(unlabelled(1).replace(samples=None), 1)) == ["row 1"]
    with pytest.raises(InputError, match="whole number"):
        select(unlabelled(5), 0)
    with pytest.raises(InputError, match="None of the 5"):
        select(unlabelled(5).replace(values=np.zeros((5, len(AXIS)))), 2)


def test_the_command_on_a_file(tmp_path):
    scans = mixtures(20, 1)
    command = ["select", write_table(tmp_path / "a.csv", scans), "--count", 3, "--format"]
    expected = names(select(scans, 3))
    assert [row["sample_id"] for row in json_lines(edgenir_cli(*command, "json"))] == expected
    assert edgenir_cli(*command, "csv").stdout.splitlines()[1].startswith(f"1,{expected[0]},1,")


def test_the_command_on_the_records(fat_model_file, tmp_path):
    command = ["select", "--count", 20, "--model", fat_model_file, "--format", "json"]
    assert "no scan of the model" in edgenir_cli(*command).stderr
    scans = mixtures(12, 1)
    day = write_table(tmp_path / "day.csv", scans)
    edgenir_cli("scan", fat_model_file, "--device", f"sim:{day}", "--count", 12)
    (tmp_path / "lab.csv").write_text(f"sample_id,fat\n{scans.samples[4]},12\n")
    assert edgenir_cli("records", "attach", tmp_path / "lab.csv").exit_code == 0
    with Records() as records:
        assert records.count() == 12
    chosen = {row["sample_id"] for row in json_lines(edgenir_cli(*command))}
    assert chosen == set(scans.samples) - {scans.samples[4]}
