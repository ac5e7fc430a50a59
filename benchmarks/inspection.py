"""Screening on real data."""

import argparse

from benchmarks import common  # isort: skip


import edgenir
from edgenir.description import alarm_sentences
from edgenir_models.training import train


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["screens"])
    parser.parse_args()
    screens()
