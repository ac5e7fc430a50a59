import pytest

import edgenir
from edgenir.kiosk import products
from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.people import Sessions
from edgenir.kiosk.products import Products
from edgenir.kiosk.settings import kiosk_folder
from edgenir.kiosk.supervisor import set_pin
from edgenir.model import Model
from edgenir.modelfile.manifest import FeatureInput, Limit
from tests.edge.kiosk.harness import PIN, serving
from tests.helpers import edgenir_cli

DEMO = edgenir.load("demo")


def demo_with_limit(most):
    target = DEMO.targets[0]._replace(limit=Limit(f"fat <= {most}", high=most))
    return Model.of(DEMO.manifest._replace(targets=(target,)))


def refusal(supervisor, pin):
    with pytest.raises(RefusedError) as caught:
        supervisor.sign_in(pin)
    return caught.value.code


def test_there_is_no_default_pin_and_a_set_one_is_stored_hashed():
    assert refusal(Sessions(), "000000") == "no-pin"
    assert edgenir_cli("kiosk", "--set-pin", input="12\n12\n").exit_code == 1
    assert edgenir_cli("kiosk", "--set-pin", input=f"{PIN}\n{PIN}\n").exit_code == 0
    assert PIN not in (kiosk_folder() / "pin.json").read_text()
    assert Sessions().sign_in(PIN)


def test_guesses_are_slowed_even_across_a_restart_and_sessions_end():
    set_pin(PIN)
    now = [0.0]
    supervisor = Sessions(lambda: now[0])
    assert [refusal(supervisor, "1") for _ in range(4)] == ["wrong-pin"] * 3 + ["pin-wait"]
    now[0] += 5
    assert (refusal(supervisor, "1"), supervisor.wait_seconds()) == ("wrong-pin", 10)
    restarted = Sessions(lambda: now[0])
    assert refusal(restarted, PIN) == "pin-wait"
    now[0] += 10
    session = restarted.sign_in(PIN)
    restarted.require(session)
    now[0] += 301
    with pytest.raises(RefusedError):
        restarted.require(session)


def test_nothing_of_the_supervisors_is_open_without_the_pin(kiosk):
    set_pin(PIN)
    kiosk.sign_in()
    kiosk.http.delete("/api/supervisor")
    for session in ("", kiosk.http.headers["x-supervisor"]):
        kiosk.http.headers["x-supervisor"] = session
        answers = [
            kiosk.http.patch("/api/settings", json={"repeats": 2}),
            kiosk.http.patch("/api/check-policy", json={"binding": False}),
            kiosk.http.post("/api/models", content=b"model"),
            kiosk.http.post("/api/rollbacks", json={"product": "mince-fat"}),
            kiosk.http.post("/api/checks", json={"restart": True}),
        ]
        assert [answer.status_code for answer in answers] == [403] * 5


def test_settings_and_the_chosen_product_outlast_a_restart(fat_model):
    set_pin(PIN)
    with serving([fat_model, DEMO]) as kiosk:
        kiosk.sign_in()
        for wrong in ({"repeats": 0}, {"repeats": True}, {"language": "../x"}, {"colour": 1}):
            assert kiosk.http.patch("/api/settings", json=wrong).status_code == 400
        kiosk.http.patch("/api/settings", json={"repeats": 3, "operator": "Gate 2"})
        kiosk.http.put("/api/selection", json={"product": "mince-fat"})
    with serving([fat_model, DEMO]) as kiosk:
        answer = kiosk.scan().json()
    assert (answer["model"], answer["operator"]) == ("mince-fat", "Gate 2")
    assert answer["repeats"]["scans"] == 3


def test_a_model_is_verified_before_it_replaces_the_old_and_can_be_rolled_back(kiosk, fat_model):
    def verdict():
        kiosk.device.present("pass")
        return kiosk.scan().json()["verdict"]

    set_pin(PIN)
    kiosk.sign_in()
    strict = demo_with_limit(2).content
    assert verdict() == "pass"
    other_range = Model.of(fat_model.manifest._replace(name="mince-fat")).content
    for unfit in (strict[:-900], strict[:500] + b"x" + strict[501:], b"", other_range):
        assert kiosk.http.post("/api/models", content=unfit).status_code == 422
    assert verdict() == "pass"
    assert kiosk.http.post("/api/models", content=strict).is_success
    assert verdict() == "fail"
    assert kiosk.http.post("/api/rollbacks", json={"product": "mince-fat"}).is_success
    assert verdict() == "pass"
    assert kiosk.http.post("/api/rollbacks", json={"product": "mince-fat"}).status_code == 400


def test_a_model_of_named_features_is_refused_at_the_start_and_as_an_import(kiosk, tmp_path):
    names = tuple(f"size{number}_mm" for number in range(len(DEMO.manifest.input.axis)))
    grader = Model.of(DEMO.manifest._replace(input=FeatureInput(names)))
    grader.save(tmp_path / "grader.enir")
    started = edgenir_cli("kiosk", tmp_path / "grader.enir", "--device", "sim", "--port", 0)
    assert (started.exit_code, "`edgenir grade --model`" in started.stderr) == (1, True)
    set_pin(PIN)
    kiosk.sign_in()
    refusal = kiosk.http.post("/api/models", content=grader.content).json()["error"]
    assert (refusal["code"], "takes named features" in refusal["text"]) == ("bad-model", True)
    assert kiosk.state()["products"][0]["checksum"] == DEMO.checksum


def test_imports_outlast_a_restart_unless_the_kiosk_is_given_another_file():
    first, second, given = map(demo_with_limit, (1, 2, 3))
    shelf = Products([DEMO])
    for model in (first, second):
        shelf.adopt(model.content, None)
    assert Products([given]).model("mince-fat").checksum == given.checksum
    restarted = Products([DEMO])
    assert restarted.model("mince-fat").checksum == second.checksum
    restarted.roll_back("mince-fat")
    assert Products([DEMO]).model("mince-fat").checksum == first.checksum


def test_rolling_back_retraces_the_imports_and_stops_where_none_is_kept():
    shelf, limits = Products([DEMO]), [1, 2, 3, 1, 2, 1, 4]
    for limit in limits:
        shelf.adopt(demo_with_limit(limit).content, None)
    for limit in limits[-2:0:-1]:
        promised = shelf.before_last_import("mince-fat")["model"]
        assert promised == shelf.roll_back("mince-fat")["model"]
        assert promised["limits"] == [f"fat <= {limit}"]
        assert Products([DEMO]).model("mince-fat").checksum == promised["checksum"]
    with pytest.raises(edgenir.EdgenirError, match="too far back"):
        shelf.roll_back("mince-fat")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_product_that_is_imported_again_is_not_chosen_again(fat_model, restarts):
    shelf = Products([DEMO])
    shelf.adopt(fat_model.content, None)
    shelf.choose(fat_model.name)
    assert shelf.roll_back(fat_model.name)["chosen"] == "mince-fat"
    shelf = Products([DEMO]) if restarts else shelf
    assert shelf.adopt(fat_model.content, None)["chosen"] == shelf.chosen == "mince-fat"
    assert Products([DEMO]).chosen == "mince-fat"


def test_an_import_must_fit_the_instrument_after_a_restart_too(fat_model):
    set_pin(PIN)
    with serving() as kiosk:
        kiosk.scan()
    with serving() as kiosk:
        kiosk.sign_in()
        assert "does not fit" in kiosk.http.post("/api/models", content=fat_model.content).text


def test_a_session_ends_with_its_pin_and_not_with_another_session():
    set_pin(PIN)
    supervisor = Sessions()
    counter, phone = supervisor.sign_in(PIN), supervisor.sign_in(PIN)
    supervisor.sign_out(phone)
    supervisor.require(counter)
    set_pin("135790")
    with pytest.raises(RefusedError):
        supervisor.require(counter)


def test_an_interrupted_import_leaves_the_old_model(monkeypatch):
    def power_cut(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(products, "save_json", power_cut)
    with pytest.raises(KeyboardInterrupt):
        Products([DEMO]).adopt(demo_with_limit(2).content, None)
    assert Products([DEMO]).model("mince-fat").checksum == DEMO.checksum


def test_a_damaged_import_stops_its_product_and_does_not_fall_back_unseen():
    model = demo_with_limit(2)
    Products([DEMO]).adopt(model.content, None)
    (kiosk_folder() / f"{model.checksum}.enir").write_bytes(model.content[:-1])
    shelf = Products([DEMO])
    with pytest.raises(edgenir.EdgenirError, match="roll it back"):
        shelf.model("mince-fat")
    shelf.adopt(model.content, None)
    assert shelf.model("mince-fat").checksum == model.checksum
