"""Screening and instrument transfer on real data."""

import argparse

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from edgenir.description import alarm_sentences
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import group_kfold
from edgenir_models.maintenance.transfer import transfer
from edgenir_models.training import train

PAIRS = 20


def read(name, **options):
    return edgenir.read(next((common.SHARED_DATA / name).glob("data.csv*")), **options)


def screens():
    for name, authentic, options in [
        ("olive-oil-screening", "pure", {}),
        ("oregano-authenticity", "oregano", {"group": "batch"}),
        ("honey-adulteration", "pure", {"steps": "crop:high=2500,snv"}),
    ]:
        spectra = read(name, axis_unit="nm" if "honey" in name else None)
        try:
            model = train(spectra, "authenticity", method="simca", authentic=authentic, **options)
        except edgenir.EdgenirError as error:
            print(f"- **{name}.** Refused: {error}")
        else:
            print(f"- **{name}.**", *alarm_sentences(model.targets[0]))


def transfer_row(name, old_name, new_name, repeats):
    """Pairs come from the training samples. Test samples are new to every model."""
    data = Dataset.from_table(read(name), ["protein"])
    on = {each: np.array(data.spectra.instruments) == each for each in (old_name, new_name)}

    def scans(instrument, rows):
        return data[rows[on[instrument][rows]]]

    errors, ok, covered = [], [], []
    for seed in range(repeats):
        for fit, held_out in group_kfold(data.groups, 4, seed):
            old, own = (train(scans(each, fit).spectra, "protein", method="pls") for each in on)
            chosen = np.random.default_rng(seed).choice(np.unique(data.groups[fit]), PAIRS, False)
            paired = np.flatnonzero(np.isin(data.groups, chosen))
            moved = transfer(old, *(scans(each, paired).spectra for each in on))
            test = scans(new_name, held_out)
            results = [model.predict(test.spectra) for model in (old, moved, own)]
            errors += list(np.hstack([each.raw - test.references for each in results]))
            ok += list(results[1].statuses == "ok")
            covered += list(
                np.abs(results[1].raw - test.references) <= moved.targets[0].interval.margin
            )
    before, after, own = np.sqrt(np.mean(np.square(errors), axis=0))
    common.print_row(
        f"{name}, {old_name} to {new_name}",
        *(f"{rmse:.3f}" for rmse in (before, after, own)),
        f"{after / own:.2f}",
        f"{1 - np.mean(ok):.1%}",
        f"{np.mean(np.array(covered)[ok]):.1%}",
    )


def transfers():
    common.print_header(
        "Protein", "Untouched", "Transferred", "Own PLS", "Ratio", "Flagged", "Covered"
    )
    transfer_row("corn", "m5", "mp5", repeats=5)
    transfer_row("wheat-idrc2016", "A1", "A4", repeats=2)


if __name__ == "__main__":
    parts = {"screens": screens, "transfers": transfers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
