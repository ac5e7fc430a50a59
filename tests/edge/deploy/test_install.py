"""The installer, into a scratch folder: real pip and systemd tools, and stand-ins for apt."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest

from edgenir.cli.kiosk import PORT

PROJECT = Path(__file__).parents[3]
DEPLOY = PROJECT / "edge/deploy"
UNITS = ["edgenir.service", "edgenir-screen.service", "media-edgenir.mount"]
STAND_INS = {
    "dpkg": "echo arm64",
    "dpkg-query": '[ "$3" = "$ABSENT" ] || printf installed',
    "apt-get": "echo 'apt-get was called' >&2; exit 1",
}


def needs(*programs):
    if not all(map(shutil.which, programs)):
        pytest.skip(f"needs {', '.join(programs)}")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def wheel_folder(folder, main):
    """Holds a tiny stand-in for edgenir, whose command runs `main`."""
    folder.mkdir()
    with ZipFile(folder / "edgenir-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stand_in.py", f"def main(): {main}")
        for name, content in {
            "METADATA": "Metadata-Version: 2.1\nName: edgenir\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nedgenir = stand_in:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"edgenir-1.dist-info/{name}", content)
    return folder


@pytest.fixture
def root(tmp_path):
    units = tmp_path / "root/lib/systemd/system"
    units.mkdir(parents=True)
    (units / "multi-user.target").write_text("[Unit]\n")
    return tmp_path / "root"


@pytest.fixture
def install(tmp_path, root):
    needs("systemctl", "systemd-sysusers", "/usr/bin/python3")
    if run("/usr/bin/python3", "-c", "import ensurepip").returncode:
        pytest.skip("needs python3-venv")
    (tmp_path / "bin").mkdir()
    for name, body in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    scratch = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "EDGENIR_INSTALL_ROOT": str(root)}
    return lambda *options, absent="": run(
        DEPLOY / "install.sh", *options, env={**os.environ, **scratch, "ABSENT": absent}
    )


def test_an_update_keeps_the_options_and_a_broken_one_changes_nothing(install, root, tmp_path):
    (root / "opt/edgenir/release-old/lib/python3.11/site-packages/cv2").mkdir(parents=True)
    (root / "opt/edgenir/current").symlink_to("release-old")  # as the first release left it
    wheels = wheel_folder(tmp_path / "first wheels", "print('first')")
    first = install("--wheels", wheels, "--extras", "ble")
    assert first.returncode == 0, first.stderr
    command, options = root / "usr/local/bin/edgenir", root / "etc/edgenir/kiosk.env"
    assert run(command).stdout == "first\n"
    assert options.stat().st_mode & 0o077 == 0
    users = (root / "etc/passwd").read_text()
    assert [line.split(":")[0] for line in users.splitlines()] == ["edgenir", "edgenir-screen"]
    assert "plugdev" in (root / "etc/group").read_text()
    assert (root / "etc/udev/rules.d/70-edgenir.rules").exists()
    assert run("systemctl", "--root", root, "is-enabled", *UNITS).stdout == "enabled\n" * 3

    options.write_text("EDGENIR_OPTIONS=--device ocean\n")
    assert install("--wheels", wheel_folder(tmp_path / "next", "print('second')")).returncode == 0
    broken = install("--wheels", wheel_folder(tmp_path / "broken", "raise SystemExit('no engine')"))
    assert broken.returncode == 1
    assert "not put in place: no engine" in broken.stderr
    assert run(command).stdout == "second\n"
    assert len(list(root.glob("opt/edgenir/release-*"))) == 1
    assert (root / "etc/edgenir/extras").read_text().split() == ["ble", "camera", "kiosk", "onnx"]
    assert "ocean" in options.read_text()
    assert (root / "etc/passwd").read_text() == users


def test_what_is_missing_is_named_before_anything_is_changed(install, root, tmp_path):
    wheels = wheel_folder(tmp_path / "wheels", "pass")
    assert install("--wheels", wheels, absent="weston").stderr.endswith(f"{wheels}: weston\n")
    for options in (
        ["--wheels"],
        ["--wheels", root],
        ["--extras"],
        ["--extras", "camra"],
        ["--wheel"],
    ):
        assert install(*options).returncode == 2
    assert [path.name for path in root.iterdir()] == ["lib"]


def test_systemd_finds_nothing_wrong_with_the_units_and_rates_the_server_well_confined(tmp_path):
    needs("systemd-analyze")
    for unit in UNITS:  # verify wants the programs to exist
        text = (DEPLOY / unit).read_text()
        for program in ("/opt/edgenir/current/bin/edgenir", "/opt/edgenir/screen"):
            text = text.replace(program, "/bin/true")
        (tmp_path / unit).write_text(text)
    verified = run("systemd-analyze", "verify", *(tmp_path / unit for unit in UNITS))
    assert (verified.returncode, "edgenir" in verified.stderr) == (0, False), verified.stderr
    rated = run("systemd-analyze", "security", "--offline=1", "--threshold=25", tmp_path / UNITS[0])
    assert rated.returncode == 0, rated.stdout


def test_the_browser_is_sent_to_the_servers_port_and_allowed_there():
    address = f"127.0.0.1:{PORT}"
    assert f"http://{address}/" in (DEPLOY / "browser").read_text()
    assert address in json.loads((DEPLOY / "chromium-policy.json").read_text())["URLAllowlist"]


@pytest.mark.parametrize(
    ("connected", "chosen"),
    [
        (["card2-DSI-1"], "--drm-device=card2 "),
        (["card1-HDMI-A-2"], "--drm-device=card1 "),
        (["card1-HDMI-A-1", "card2-DSI-1"], "--drm-device=card2 "),
        (["card1-Writeback-1"], ""),
    ],
)
def test_the_screen_opens_on_the_card_that_has_a_display(tmp_path, connected, chosen):
    for name in ("card1-HDMI-A-1", "card1-HDMI-A-2", "card1-Writeback-1", "card2-DSI-1"):
        (tmp_path / name).mkdir()
        status = "connected\n" if name in connected else "disconnected\n"
        (tmp_path / name / "status").write_text(status)
    for name, body in {"weston": 'echo "$@"', "sleep": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    scratch = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "EDGENIR_DRM": str(tmp_path)}
    assert run(DEPLOY / "screen", "--config=x", env=scratch).stdout == f"{chosen}--config=x\n"


def test_shellcheck_finds_nothing():
    needs("shellcheck")
    checked = run("shellcheck", *(DEPLOY / name for name in ("install.sh", "browser", "screen")))
    assert checked.returncode == 0, checked.stdout
