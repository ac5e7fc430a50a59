import csv
import io
import statistics

import openpyxl
import pytest

from edgenir import load
from edgenir.hub.web import samples
from edgenir.hub.web.api import MAX_TABLE_BYTES
from edgenir.kiosk.people import remove_person, set_person
from edgenir.kiosk.supervisor import set_pin
from edgenir_devices.drivers.sim import unseen_tecator
from tests.edge.kiosk.harness import PIN

READS = "stations station records records.csv record samples biases update.csv models findings"
READS = [*READS.split(), "actions", "session"]
CHANGES = ["laboratory", "models", "rollouts", "rollbacks", "reviews"]


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_only_people_with_a_name_read_and_only_supervisors_change(hub):
    http = hub.http
    for header in ({"origin": "http://other.example"}, {"host": "other.example"}):
        assert http.get("stations", headers=header).status_code == 403
    assert "default-src 'self'" in http.get(hub.url).headers["content-security-policy"]

    http.delete("session")
    assert {refusal(http.get(path)) for path in READS} == {(401, "signed-out")}
    assert {refusal(http.post(path)) for path in CHANGES} == {(401, "signed-out")}
    set_pin(PIN)
    assert http.post("session", json={"name": "", "pin": PIN}).status_code == 400
    assert refusal(http.post("session", json={"name": "manager", "pin": "0"})) == (403, "wrong-pin")

    script = {"authorization": f"Bearer {hub.token}"}
    listed = http.get("stations", headers=script).json()["stations"]
    assert [(each["station"], each["place"], each["scans"]) for each in listed] == [
        ("north", hub.markup, 12),
        ("east", "Intake", 12),
    ]
    set_person("reader", "operator", PIN, "test")
    session = http.post("session", json={"name": "reader", "pin": PIN}).json()["session"]
    http.cookies.clear()
    person = {"authorization": f"Bearer {session}"}
    for headers in (script, person):
        found = {refusal(http.post(path, headers=headers)) for path in CHANGES}
        assert found == {(403, "not-supervisor")}
    actions = http.get("actions", headers=person).json()["actions"]
    assert [(each["person"], each["action"]) for each in actions] == [
        ("reader", "sign-in"),
        ("manager", "wrong-pin"),
        ("manager", "sign-in"),
    ]
    remove_person("reader", "test")
    assert http.get("stations", headers=person).status_code == 401


def test_the_list_of_samples_is_filled_in_attached_and_exported(hub):
    http, true = hub.http, unseen_tecator().columns["fat"]
    form = rows(http.get("samples?count=5&station=east").json()["csv"])
    values = {row["sample_id"]: float(true[int(row["sample_id"][1:])]) for row in form}
    assert len(values) == 5 and {row["fat (%)"] for row in form} == {""}

    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(list(form[0]))
    for row in form:
        book.active.append(list({**row, "fat (%)": values[row["sample_id"]]}.values()))
    book.save(content)
    assert http.post("laboratory", content=content.getvalue()).json()["records"] == 5

    scans = http.get("records?station=east&kind=scan").json()["records"]
    answers = {each["sample"]: each["predictions"]["fat"]["value"] for each in scans}
    (bias,) = http.get("biases").json()["biases"]
    errors = [answers[name] - value for name, value in values.items()]
    assert (bias["station"], bias["bias"]) == ("east", pytest.approx(statistics.median(errors)))
    exported = rows(http.get("update.csv").text)
    assert sorted(float(row["fat"]) for row in exported) == sorted(values.values())
    left = http.get("samples?count=50&station=east").json()["samples"]
    assert left and not {each["sample"] for each in left} & set(values)


def test_a_table_as_people_save_it_is_attached_with_its_notes(hub):
    table = "Sample ID;Fat\r\nS0;12,5\r\nS1;<0,5\r\n\r\nS2;7,25\r\nlost;3\r\n".encode("utf-16")
    assert "both" in hub.http.post("laboratory", content=table).json()["error"]["text"]
    report = hub.http.post("laboratory?station=east", content=table).json()
    assert (report["records"], report["unmatched"]) == (2, ["lost"])
    assert "<0" in "".join(report["notes"])
    record = hub.http.get("record?station=east&record=13").json()
    assert record["laboratory"] == {"Fat": "12.5"}


def test_bad_requests_are_refused_in_words(hub, monkeypatch):
    http = hub.http
    for path in ("station", "records?since=x", "records.csv?until=x", "update.csv"):
        assert refusal(http.get(path)) == (400, "bad-request"), path
    for path in ("samples?count=0", "samples?model=none", "records?offset=-1"):
        assert refusal(http.get(path)) == (400, "bad-request"), path
    assert refusal(http.get("record?station=east&record=999999999999")) == (404, "no-record")
    for path in CHANGES:
        for content in (b"", b"\xff\0", b"[]", b'{"stations": [1]}', b'{"finding": "x"}'):
            assert http.post(path, content=content).status_code == 400, (path, content)
    assert "edgenir sign" in http.post("models", content=load("demo").content).text
    assert "either" in http.post("rollbacks", json={"product": "mince-fat", "stations": []}).text
    assert http.post("laboratory", content=b"x" * (MAX_TABLE_BYTES + 1)).status_code == 413
    monkeypatch.setattr(samples, "entry_points", lambda **_: [])
    assert "[train]" in http.get("samples").json()["error"]["text"]
