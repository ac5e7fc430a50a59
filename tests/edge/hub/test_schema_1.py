"""A hub's database of schema 1, from simulated scans, with its own export. Never regenerate it."""

import json
import shutil
from pathlib import Path

from edgenir.hub import audit, rollout, search, stations
from edgenir.hub.database import Database
from edgenir.hub.search import Search

STORED = Path(__file__).with_name("version1")


def test_its_records_orders_and_actions_are_whole(tmp_path):
    then = [json.loads(line) for line in (STORED / "export.jsonl").read_bytes().splitlines()]
    with Database(f"sqlite:///{shutil.copy(STORED / 'hub.sqlite', tmp_path)}") as database:
        now = [each.to_dict() for each in search.select(database, Search(), spectra=True)]
        for old, new in zip(then, json.loads(json.dumps(now)), strict=True):
            assert old.items() <= new.items()
        assert stations.station(database, "north").scans == 5
        (model,) = rollout.signed_models(database)
        assert rollout.standing_orders(database)[1]["north"].orders[0].checksum == model.checksum
        assert len(audit.latest_actions(database)) == 3
        assert audit.first_broken_action(database) is None
