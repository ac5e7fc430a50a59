"""Changes the keys that a station trusts, and records who did."""

from importlib import import_module

from edgenir.records.audit import Action, audited
from edgenir.signing.signature import fingerprint, parse_public_key
from edgenir.signing.trust import KEYS_FILE, trusted_keys
from edgenir_devices.errors import InputError, needs_extra
from edgenir_devices.storage import save_json

MAX_KEYS = 20

_MAX_NAME_LENGTH = 60


def describe_keys() -> list[dict[str, str]]:
    """Return each trusted key's `name`, `fingerprint` and `key`."""
    return [_facts(key, name) for key, name in trusted_keys().items()]


def trust_key(text: str, name: str, by: str) -> dict[str, str]:
    """Trust a public key. From now on, only models that a trusted key has signed are taken."""
    with needs_extra("sign", "Trusting a key"):  # or no model at all could be used afterwards
        import_module("cryptography")
    key, name = parse_public_key(text), name.strip()
    if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"A key's name is one line of up to {_MAX_NAME_LENGTH} characters.")
    if len({*trusted_keys(), key}) > MAX_KEYS:
        raise InputError(f"A station trusts up to {MAX_KEYS} keys. Remove one first.")
    facts = _facts(key, name)
    with audited(Action("key-trusted", by, f"Trusted the key {fingerprint(key)}.", facts)):
        save_json(KEYS_FILE, {**trusted_keys(), key: name})
    return facts


def remove_key(which: str, by: str) -> dict[str, str]:
    """Stop trusting the key with this fingerprint, name or text."""
    found = [facts for facts in describe_keys() if which and which in facts.values()]
    if len(found) != 1:
        raise InputError(
            f"{'Several trusted keys are' if found else 'No trusted key is'} named {which!r}. "
            "Give a fingerprint from `edgenir trust list`."
        )
    (facts,) = found
    text = f"Stopped trusting the key {facts['fingerprint']}."
    with audited(Action("key-removed", by, text, facts)):
        kept = {key: name for key, name in trusted_keys().items() if key != facts["key"]}
        save_json(KEYS_FILE, kept)
    return facts


def _facts(key: str, name: str) -> dict[str, str]:
    return {"name": name, "fingerprint": fingerprint(key), "key": key}
