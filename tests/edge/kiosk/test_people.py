"""Named people, and the record of what they do."""

from edgenir import load
from edgenir.kiosk.people import SHARED, remove_person, set_person
from edgenir.kiosk.supervisor import set_pin
from edgenir.records import Selection, chain
from edgenir.signing.desk import SigningKey
from edgenir.signing.signature import fingerprint
from edgenir_devices.storage import home_folder
from tests.edge.kiosk.harness import PIN
from tests.edge.kiosk.test_supervisor import demo_with_limit
from tests.helpers import edgenir_cli

LEAD, NIGHT = {"name": "Day lead", "pin": "111222"}, {"name": "Night shift", "pin": "333444"}


def add_both():
    set_person(LEAD["name"], "supervisor", LEAD["pin"], "owner")
    set_person(NIGHT["name"], "operator", NIGHT["pin"], "owner")


def sign_in(kiosk, person):
    answer = kiosk.http.post("/api/supervisor", json=person).json()
    kiosk.http.headers["x-supervisor"] = answer.get("session", "")
    return answer.get("error", {}).get("code")


def trail(kiosk):
    return [
        (r.details["action"], r.operator) for r in kiosk.records.select(Selection(kind="audit"))
    ]


def test_each_change_is_in_the_chain_with_its_person_and_out_of_the_lists(kiosk):
    add_both()
    assert sign_in(kiosk, {**LEAD, "name": " day LEAD"}) is None
    http = kiosk.http
    http.patch("/api/settings", json={"repeats": 2})
    assert http.patch("/api/settings", json={"repeats": 99}).status_code == 400
    http.patch("/api/check-policy", json={"interval_hours": 4})
    imported = http.post("/api/models", content=demo_with_limit(15).content).json()["checksum"]
    kiosk.scan(sample="A1")
    http.post("/api/rollbacks", json={"product": "mince-fat"})
    http.post("/api/checks", json={"restart": True})
    edgenir_cli("records", "attach", "--sample", "A1", "--value", "fat=9", "--by", "Day lead")
    done = ["sign-in", "settings", "check-policy", "import", "roll-back", "chart-restart", "attach"]
    assert trail(kiosk)[2:] == [(action, "Day lead") for action in done]
    assert chain.verify(kiosk.records).problems == []
    assert load(home_folder() / "models" / f"{imported}.enir").checksum == imported
    assert [each.kind for each in kiosk.records.select()] == ["scan", "check"]
    assert ",audit," not in http.get("/api/records.csv").text
    assert "Changed repeats from 1 to 2." in edgenir_cli("records", "audit").stdout
    assert edgenir_cli("records", "export", "--kind", "audit").stdout.count(",audit,") == 9


def test_an_operator_signs_scans_and_changes_nothing(kiosk):
    add_both()
    assert sign_in(kiosk, NIGHT) == "not-supervisor"
    assert kiosk.http.post("/api/people", json={**NIGHT, "role": "supervisor"}).status_code == 403
    assert kiosk.http.get("/api/records?kind=audit").status_code == 403
    for path in ("/api/keys", "/api/people"):
        assert kiosk.http.delete(path).status_code == 403
    assert kiosk.http.post("/api/operator", json={**NIGHT, "pin": LEAD["pin"]}).status_code == 403
    kiosk.http.post("/api/operator", json=NIGHT)
    assert kiosk.scan(operator="Day lead").json()["operator"] == "Night shift"
    remove_person("night shift", "owner")
    assert kiosk.scan().json()["operator"] == ""


def test_wrong_guesses_hold_up_one_person_and_removal_ends_a_session(kiosk):
    add_both()
    set_pin(PIN)
    codes = [sign_in(kiosk, {**NIGHT, "pin": "000000"}) for _ in range(4)]
    assert codes == ["wrong-pin"] * 3 + ["pin-wait"]
    assert sign_in(kiosk, {"pin": PIN}) is None
    assert trail(kiosk)[-2:] == [("wrong-pin", "Night shift"), ("sign-in", SHARED.name)]
    assert sign_in(kiosk, LEAD) is None
    assert edgenir_cli("people", "remove", "Day lead").exit_code == 0
    assert kiosk.http.patch("/api/settings", json={"repeats": 2}).status_code == 403


def test_the_screens_for_people_and_keys(kiosk, screen, tmp_path):
    set_person(LEAD["name"], "supervisor", LEAD["pin"], "owner")
    demo, key = load("demo"), SigningKey.create(tmp_path / "key.pem")
    (tmp_path / "desk.pub").write_text(key.public)
    (tmp_path / "signed.enir").write_bytes(key.sign(demo))
    name = "<b>Night</b> shift, line two"

    def open_settings():
        screen.tap("Settings").shows("names").tap("Day lead").shows("keypad")
        screen.types("111222\n").shows("settings")

    screen.open(kiosk.url)
    open_settings()
    screen.tap("People").shows("people").tap("Add an operator").shows("keypad")
    screen.types(f"{name}\n333444\n333444\n").shows("people", f"{name} can sign in")
    screen.is_sound()
    screen.tap("Back").tap("Trusted keys").shows("keys", "No key is trusted")
    screen.settled().set_input_files("input[type=file]", tmp_path / "desk.pub")
    screen.shows("trust", fingerprint(key.public))
    screen.is_sound()
    screen.tap("Confirm").shows("keys", "is trusted")
    screen.is_sound()
    screen.tap("Back").shows("settings", "Stopped")
    screen.is_sound()
    screen.tap("Who did what").shows("actions", "Day lead", "Trusted the key")
    screen.is_sound()
    screen.tap("Back").tap("Back").shows("home", "not signed")
    screen.is_sound()
    open_settings()
    screen.settled().set_input_files("input[type=file]", tmp_path / "signed.enir")
    screen.shows("settings", "in use").tap("Back").tap("Sign in").shows("names")
    screen.is_sound()
    screen.tap(name).shows("keypad").types("333444\n").shows("home", name)
    screen.is_sound()
    assert kiosk.scan().json()["operator"] == name
