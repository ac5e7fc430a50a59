import csv
import io
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import DEVNULL, Popen

import numpy as np
import pytest

import edgenir
from benchmarks.kiosk import kiosk_process, soak
from edgenir.kiosk.access import Access
from edgenir.kiosk.details import details
from edgenir.records import chain
from edgenir_devices.drivers import open_device
from edgenir_devices.drivers.sim import Simulator
from tests.edge.kiosk.harness import Rig, serving
from tests.helpers import AXIS, edgenir_cli, mixtures, write_table
from tests.servers import wait_until

TOKEN = "a-secret-of-enough-length"


def error_of(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_scan_answers_with_the_result_that_was_recorded(kiosk):
    answer = kiosk.scan(sample="A12", note="lot 7").json()
    expected = edgenir.load("demo").predict(Simulator().scan().replace(samples=["A12"]))[0]
    assert expected.to_dict().items() <= answer.items()
    assert kiosk.records.get(answer["record"]).results == (expected.to_dict(),)
    assert (answer["note"], answer["simulated"]) == ("lot 7", True)


def test_an_unnamed_sample_gets_the_number_that_the_screen_promised(kiosk):
    promised = kiosk.state()["next_number"]
    assert kiosk.http.post("/api/scans").json()["sample"] == str(promised)


def test_one_scan_runs_at_a_time_and_a_tap_sent_twice_makes_one_record(kiosk):
    kiosk.device.may_finish.clear()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(kiosk.scan, tap="x")
        wait_until(lambda: kiosk.state()["activity"])
        assert error_of(kiosk.scan(tap="x")) == (409, "scan-running")
        kiosk.device.may_finish.set()
    assert kiosk.scan(tap="x").json() == first.result().json()
    assert kiosk.records.last_number() == 1
    assert kiosk.scan(tap="x", sample="another").json()["record"] == 2


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[1]",
        b"[" * 5000,
        b'{"sample": 12}',
        b'{"smaple": "A"}',
        b'{"sample": "\\ud800"}',
        b'{"product": "none"}',
        b'{"sample": "%s"}' % (b"x" * 201),
    ],
    ids=lambda body: body[:20].decode(),
)
def test_a_bad_request_is_explained_and_scans_nothing(kiosk, body):
    assert error_of(kiosk.http.post("/api/scans", content=body)) == (400, "bad-request")
    assert (kiosk.records.last_number(), kiosk.device.row) == (0, 0)


def test_size_host_and_origin_are_limited(kiosk):
    post = kiosk.http.post
    assert post("/api/scans", content=b" " * 20_000).status_code == 413
    assert post("/api/scans", content=iter([b" " * 10_000] * 3)).status_code == 413
    for host in ("foreign.example", "localhost.foreign.example", "localhost:1@foreign.example"):
        assert error_of(post("/api/scans", headers={"host": host})) == (403, "foreign-host")
    for origin in ("http://foreign.example", "null", "http://127.0.0.1:1"):
        assert error_of(post("/api/scans", headers={"origin": origin})) == (403, "foreign-origin")
    assert kiosk.records.last_number() == 0
    assert post("/api/scans", headers={"origin": kiosk.url[:-1]}).is_success
    assert "default-src 'self'" in kiosk.http.get("/").headers["content-security-policy"]
    assert kiosk.http.get("/%2e%2e/controller.py").status_code == 404
    assert kiosk.http.get("/api/records/" + "9" * 30).status_code == 400


@pytest.mark.parametrize(("host", "token"), [("0.0.0.0", ""), ("", ""), ("::", "short")])
def test_any_address_but_loopback_needs_a_token(host, token):
    with pytest.raises(edgenir.EdgenirError, match="EDGENIR_KIOSK_TOKEN"):
        Access(host, token)


def test_a_token_is_needed_for_everything_and_a_browser_keeps_it_as_a_cookie():
    with serving(token=TOKEN) as kiosk:
        get = kiosk.http.get
        for path in ("/", "/api/state", "/api/records.csv", "/?token=wröng"):
            assert error_of(get(path)) == (401, "no-token")
        assert get("/api/state", headers={"authorization": f"Bearer {TOKEN}"}).is_success
        assert get(f"/?token={TOKEN}").headers["location"] == "/"
        assert get("/api/state").is_success


def test_it_starts_unplugged_and_reconnects_by_itself():
    device = Rig()
    device.plugged = False
    device._drop()
    with serving(device=device) as kiosk:
        wait_until(lambda: kiosk.state()["instrument"]["problem"])
        assert error_of(kiosk.scan()) == (503, "unplugged")
        device.plugged = True
        wait_until(lambda: not kiosk.state()["instrument"]["problem"])
        assert kiosk.scan().json()["record"] == 1


def test_the_instruments_button_scans_the_sample_chosen_on_the_screen_once(kiosk):
    kiosk.http.put("/api/selection", json={"sample": "B7"})
    kiosk.device.pressed = True
    assert wait_until(lambda: kiosk.state()["latest"])["record"]["sample"] == "B7"
    assert kiosk.state()["sample"] == ""


def test_a_watched_folders_file_is_answered_under_its_own_name(fat_model, tmp_path):
    device = open_device(f"watch:{tmp_path}?settle_s=0.05&signal=absorbance")
    device.connect()
    with serving([fat_model], device) as kiosk:
        write_table(tmp_path / "scan.csv", mixtures(1, seed=8))
        record = wait_until(lambda: kiosk.state()["latest"])["record"]
    assert (record["sample"], record["status"], record["simulated"]) == ("S8-0", "ok", False)


def test_a_verdict_is_retired_after_its_time(kiosk):
    kiosk.controller.settings = kiosk.controller.settings._replace(hold_seconds=0.2)
    kiosk.scan()
    assert wait_until(lambda: kiosk.state()["latest"] is None)


def test_a_full_disk_gives_no_verdict_anywhere(kiosk):
    kiosk.scan()
    kiosk.records.database.rows("PRAGMA max_page_count = 1")
    refused = next(answer for _ in range(20) if not (answer := kiosk.scan()).is_success)
    assert error_of(refused) == (507, "not-recorded")
    assert "record" not in kiosk.state()["latest"]


def test_the_command_line_and_the_kiosk_write_at_once(kiosk):
    command = [sys.executable, "-m", "edgenir", "scan", "--count", "150", "--format", "json"]
    with Popen([*command, "--sample", "cli"], stdout=DEVNULL) as scanner:
        wait_until(kiosk.records.last_number)
        answers = [kiosk.scan(sample="kiosk").status_code for _ in range(30)]
    assert (set(answers), scanner.returncode) == ({200}, 3)
    assert chain.verify(kiosk.records)[::2] == (180, [])


def test_a_failed_check_withholds_verdicts_until_one_succeeds(kiosk):
    kiosk.http.post("/api/checks")
    kiosk.device.fail_next("no-light")
    assert kiosk.http.post("/api/checks").json()["outcome"] == "fail"
    assert kiosk.state()["cautions"][0]["code"] == "check-failed"
    kiosk.device.present("pass")
    assert kiosk.scan().json()["verdict"] == "inconclusive"
    assert kiosk.http.post("/api/checks").json()["outcome"] == "pass"
    assert kiosk.scan().json()["verdict"] == "pass"
    (chart,) = kiosk.http.get("/api/chart").json()["charts"]
    assert [point["outcome"] for point in chart["points"]] == ["baseline", "fail", "pass"]
    assert kiosk.http.post("/api/noise-tests").json()["outcome"] == "baseline"


def test_history_is_paged_searched_and_downloaded(kiosk):
    for number in range(32):
        kiosk.scan(sample=f"=Süd n{number}")
    first = kiosk.http.get("/api/records").json()
    rest = kiosk.http.get("/api/records", params={"before": first["records"][-1]["record"]}).json()
    assert (first["more"], [each["record"] for each in rest["records"]]) == (True, [2, 1])
    table = kiosk.http.get("/api/records.csv", params={"search": "süd n3"}).content.decode(
        "utf-8-sig"
    )
    names = [row["sample_id"] for row in csv.DictReader(io.StringIO(table))]
    assert names == ["'=Süd n3", "'=Süd n30", "'=Süd n31"]


def test_the_csv_holds_a_fruits_grade_and_measurements_and_can_be_filled_in(kiosk, tmp_path):
    kiosk.scan()
    (tmp_path / "fruit.csv").write_text("sample,weight_g,defect_cm2\nmango,420,4\n")
    edgenir_cli("grade", tmp_path / "fruit.csv")
    table = kiosk.http.get("/api/records.csv").content.decode("utf-8-sig")
    names = ("predicted_grade", "fruit_weight_g", "fruit_lane")
    cells = [[row[name] for name in names] for row in csv.DictReader(io.StringIO(table))]
    assert cells == [["", "", ""], ["2", "420", "2"]]
    added = zip(table.splitlines(), ["brix", "", "17"], strict=True)
    (tmp_path / "filled.csv").write_text("".join(f"{line},{cell}\n" for line, cell in added))
    edgenir_cli("records", "attach", tmp_path / "filled.csv")
    assert kiosk.records.get(2).laboratory == {"brix": "17"}


def test_the_band_holds_ordinary_scans_and_not_a_foreign_peak(fat_model):
    def outside(scan):
        found = details(scan, fat_model)
        low, high = found["band"]
        return found["axis"][(found["values"] < low) | (found["values"] > high)]

    scans = mixtures(20, seed=6)
    assert not any(len(outside(scans[row])) for row in range(20))
    foreign = scans[0].replace(values=scans.values[0] + 0.3 * np.exp(-(((AXIS - 1330) / 10) ** 2)))
    assert outside(foreign).mean() == pytest.approx(1330, abs=20)


def test_a_bad_scan_and_a_record_of_a_vanished_model_still_have_details(kiosk, fat_model):
    kiosk.device.fail_next("no-light")
    kiosk.scan()
    assert kiosk.http.get("/api/records/1").json()["pictures"]["band"] is None
    assert details(mixtures(1), None)["values"].tolist() == mixtures(1).values[0].tolist()


def test_a_short_soak_loses_nothing(tmp_path):
    found = soak(tmp_path, 300)
    assert (found.lost, found.unanswered, found.problems) == (0, 0, [])
    assert {"pass", "fail", "bad-scan", "timeout", "unplugged"} <= set(found.answers)


def test_it_feeds_systemds_watchdog_and_ends_cleanly(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(20)
        with kiosk_process(tmp_path, NOTIFY_SOCKET=str(tmp_path / "notify")) as (server, _):
            assert systemd.recv(100) == b"READY=1\nWATCHDOG=1"
            server.terminate()
            assert (server.stderr.read(), server.wait()) == ("", 0)


def test_the_command_explains_what_stops_it(kiosk, fat_model_file):
    assert edgenir_cli("kiosk", fat_model_file).exit_code == 2
    assert "running already" in edgenir_cli("kiosk", "--port", kiosk.http.base_url.port).stderr
