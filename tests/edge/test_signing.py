"""Signed models, by every route that a model can take to a station."""

import io
import random
import sys
import zipfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from edgenir import Model, ModelError, load
from edgenir.kiosk.keys import remove_key, trust_key
from edgenir.kiosk.products import Products
from edgenir.records import Records
from edgenir.signing.desk import SigningKey, default_key_path
from edgenir.signing.signature import SignatureError, signature_of
from edgenir.signing.trust import require_order, require_trusted, trusted_keys
from edgenir.station import Label, Station
from edgenir_devices.drivers.sim import Simulator
from edgenir_devices.errors import MissingExtraError
from edgenir_devices.storage import home_folder
from tests.edge.kiosk.test_supervisor import demo_with_limit
from tests.helpers import edgenir_cli

RELEASED = Path(__file__).with_name("records") / "version1"


@pytest.fixture
def old():
    return load("demo")


@pytest.fixture
def new():
    return demo_with_limit(15)


@pytest.fixture
def key(tmp_path, old, new):
    made = SigningKey.create(f"{tmp_path}/key.pem")
    trust_key(made.public, "desk", "tester")
    return made


def refusal(content, *station):
    with pytest.raises(SignatureError) as caught:
        require_order(content, *station)
    return caught.value.code


def test_signing_keeps_the_checksum_and_the_zip_of_a_released_model(tmp_path):
    before, path = load(RELEASED / "fat.enir"), tmp_path / "fat.enir"
    before.save(path)
    for _ in range(2):
        assert edgenir_cli("sign", path).exit_code == 0
    content = path.read_bytes()
    assert load(path).checksum == before.checksum == signature_of(content).checksum
    assert zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    assert default_key_path().stat().st_mode & 0o077 == 0
    # As docs/signing.md describes it.
    body, trailer = content.split(b"\nedgenir-signature ")
    proof, statement = trailer.split(b" ", 1)
    public = load_pem_private_key(default_key_path().read_bytes(), None).public_key()
    public.verify(bytes.fromhex(proof.decode()), b"edgenir model signature 1\n" + statement)
    assert body == before.content


@pytest.mark.parametrize(
    "command",
    [
        ("predict", "MODEL", RELEASED / "lean.csv"),
        ("scan", "MODEL", "--device", "sim", "--count", "1"),
        ("check", "MODEL", "--device", "sim"),
        ("grade", "--nir", "MODEL", "--device", "sim", "--weight", "400"),
    ],
    ids=lambda command: command[0],
)
def test_commands_take_only_what_the_trusted_key_signed(command, key, old, tmp_path):
    path, stranger = tmp_path / "model.enir", SigningKey.create(tmp_path / "other.pem")

    def run(content):
        path.write_bytes(content)
        return edgenir_cli(*(path if word == "MODEL" else word for word in command))

    for content, reason in ((old.content, "not signed"), (stranger.sign(old), "does not trust")):
        result = run(content)
        assert result.exit_code == 1
        assert reason in result.stderr
    assert run(key.sign(old)).exit_code in (0, 3)


def test_a_model_that_is_already_open_stops_until_it_is_signed(old, key):
    products = Products([old])
    with Records() as records, Simulator() as device, pytest.raises(SignatureError):
        Station(records).answer(old, [device.scan()], Label())
    with pytest.raises(SignatureError):
        products.model(old.name)
    with pytest.raises(ModelError, match="not signed"):
        products.adopt(old.content, None)
    products.adopt(key.sign(old), None)
    assert Products([old]).model(old.name).checksum == old.checksum
    with pytest.raises(SignatureError):
        products.roll_back(old.name)


def test_no_changed_byte_or_borrowed_signature_is_accepted(key, old, new):
    signed, chance = key.sign(old), random.Random(0)
    trailer = signed[len(old.content) :]
    places = [*chance.sample(range(len(signed)), 50), *range(len(old.content) - 70, len(signed))]
    changed = (signed[:at] + bytes([signed[at] ^ 1]) + signed[at + 1 :] for at in places)
    for content in (*changed, new.content + trailer, signed[:-1], signed + trailer, b""):
        with pytest.raises(SignatureError):
            require_trusted(content)


def test_an_old_order_is_refused_and_a_model_signed_again_goes_back(key, old, new):
    first, second = key.sign(old), key.sign(new)
    for order in (first, second):
        require_order(order)
        Products([]).adopt(order, None)
    assert refusal(first) == refusal(second) == "old-order"
    back = key.sign(old)
    assert require_order(back).checksum == old.checksum
    Products([]).adopt(back, None)
    assert refusal(second) == "old-order"
    assert Products([]).model(old.name).checksum == old.checksum


def test_the_model_that_a_kiosk_starts_with_also_bars_older_orders(key, old, new):
    first = key.sign(old)
    Products([Model(key.sign(new))])
    assert refusal(first) == "old-order"


def test_an_order_needs_a_trusted_key_and_the_right_station(key, old):
    order = key.sign(old, ["north"])
    assert require_order(order, "north").stations == ("north",)
    assert refusal(order, "south") == "other-station"
    remove_key("desk", "tester")
    assert refusal(order, "north") == "no-trusted-key"


def test_a_roll_back_can_be_allowed_ahead(old, new, tmp_path):
    paths = tmp_path / "new.enir", tmp_path / "old.enir"
    new.save(paths[0])
    old.save(paths[1])
    assert edgenir_cli("sign", paths[0], "--roll-back", paths[1]).exit_code == 0
    forward, back = (signature_of(path.read_bytes()) for path in paths)
    assert forward.serial < back.serial


def test_a_missing_library_or_a_damaged_list_accepts_nothing(key, old, tmp_path, monkeypatch):
    (path := tmp_path / "model.enir").write_bytes(key.sign(old))
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    with pytest.raises(MissingExtraError, match=r"\[sign\]"):
        load(path)
    (home_folder() / "trusted-keys.json").write_text("{")
    assert edgenir_cli("scan", "demo", "--count", "1").exit_code == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_is_trusted_from_its_file_and_a_private_one_is_not(encoding, tmp_path):
    public = edgenir_cli("sign", "--public-key").stdout
    result = edgenir_cli("trust", "add", default_key_path())
    assert result.exit_code == 1
    assert "PRIVATE" not in result.output
    (path := tmp_path / "desk.pub").write_text(public, encoding)
    assert edgenir_cli("trust", "add", path, "--name", "desk").exit_code == 0
    assert trusted_keys() == {public.strip(): "desk"}
    assert edgenir_cli("info", "demo").exit_code == 0
