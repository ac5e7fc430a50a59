"""`edgenir sign`: sign a model with the desk's key."""

import os
from pathlib import Path

import click

from edgenir.formatting.text import printable
from edgenir.model import load
from edgenir.signing.signature import fingerprint
from edgenir_devices.errors import InputError
from edgenir_devices.storage import write_atomically

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("model_path", metavar="[MODEL]", required=False)
@click.option("-o", "--output", type=_FILE, help="Write the signed model here, and leave MODEL.")
@click.option(
    "--roll-back",
    "earlier_path",
    type=_FILE,
    metavar="EARLIER",
    help="Sign this earlier model too, so that a hub can take stations back to it.",
)
@click.option(
    "--station",
    "stations",
    multiple=True,
    metavar="NAME",
    help="Let only this station take it from a hub. May be repeated.",
)
@click.option(
    "--key",
    "key_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An Ed25519 private key in PEM form, in place of the data folder's.",
)
@click.option("--public-key", is_flag=True, help="Print the key that stations are to trust.")
def sign(
    model_path: str | None,
    output: Path | None,
    earlier_path: Path | None,
    stations: tuple[str, ...],
    key_path: Path | None,
    public_key: bool,
) -> None:
    """Sign MODEL for the stations that trust this computer's key. Its checksum stays the same.

    The first use makes the key. EDGENIR_KEY_PASSPHRASE, if set then, encrypts it.
    """
    from edgenir.signing.desk import SigningKey, default_key_path

    if not model_path and (not public_key or output or earlier_path or stations):
        raise click.UsageError("Name the model to sign, or give --public-key alone.")
    if model_path == "demo" and not output:
        raise click.UsageError("The bundled model stays as it is. Give -o FILE for a signed copy.")
    paths = [(model_path, output or Path(model_path))] if model_path else []
    paths += [(str(earlier_path), earlier_path)] if earlier_path else []
    models = [(load(source, verify_signature=False), target) for source, target in paths]
    if earlier_path:
        (new, _), (earlier, _) = models
        if earlier.name != new.name:
            raise InputError(f"--roll-back takes a model of the product {new.name!r}.")

    key_path, passphrase = key_path or default_key_path(), os.getenv("EDGENIR_KEY_PASSPHRASE", "")
    if key_path.exists():
        key = SigningKey(key_path, passphrase)
    else:
        key = SigningKey.create(key_path, passphrase)
        _say(f"Made the private key {key_path}. Back it up, and keep it off stations and hubs.")
        _say(f"On each station, run: edgenir trust add {key.public}")
    for model, target in models:
        write_atomically(target, key.sign(model, stations))
        _say(f"Signed {target} ({model.name}, {model.checksum[:12]}).")
    _say(f"The key's fingerprint is {fingerprint(key.public)}.")
    if public_key:
        click.echo(key.public)


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
