"""A data folder of schema 2, from simulated scans, with its own export. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest

import edgenir
from edgenir.records import Record, chain, schema
from edgenir_devices.storage import home_folder
from tests.helpers import edgenir_cli, json_lines

STORED = Path(__file__).with_name("version2")


@pytest.fixture(autouse=True)
def old_home(private_home):
    shutil.copytree(STORED / "home", home_folder(), dirs_exist_ok=True)


def test_every_schema_version_has_its_folder():
    assert len(list(STORED.parent.glob("version*/home/records.sqlite"))) == len(schema.MIGRATIONS)


def test_every_field_is_kept_and_the_chain_goes_on(records):
    then = [json.loads(line) for line in (STORED / "export.jsonl").read_bytes().splitlines()]
    now = json_lines(edgenir_cli("records", "export", "--format", "json"))
    assert all(old.items() <= new.items() for old, new in zip(then, now, strict=True))
    assert records.add(Record()).number == 21
    assert not chain.verify(records).problems


def test_its_people_and_its_trusted_key_hold():
    assert "Day shift" in edgenir_cli("people", "list").stdout
    (signed,) = (home_folder() / "models").glob("*.enir")
    assert edgenir.load(signed).name == "pls"
    with pytest.raises(edgenir.ModelError, match="signed"):
        edgenir.load("demo")
