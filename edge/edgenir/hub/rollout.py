"""Signed models, the orders that give them to stations, and who runs what."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sql

from edgenir.fleet.protocol import MAX_MODEL_BYTES, REPLACED, RUNNING, Order, Orders, file_digest
from edgenir.hub.audit import append_action
from edgenir.hub.database import Database, now, storable, upsert
from edgenir.hub.schema import chains, models, orders
from edgenir.signing.signature import fingerprint, signature_of
from edgenir_devices.errors import InputError

_LATEST_ORDERS = sql.select(sql.func.max(orders.c.id)).group_by(orders.c.station, orders.c.product)
_STANDING = orders.select().where(orders.c.id.in_(_LATEST_ORDERS.correlate(None)))


class SignedModel(NamedTuple):
    """A signed file. `sha256` names it, and `checksum` the model in it, which records cite.

    `signer` is the key's fingerprint, and `serial` the time of signing in milliseconds.
    `stations` are the only ones that may take it, if there are any.
    """

    sha256: str
    product: str
    checksum: str
    signer: str
    serial: int
    stations: list[str]
    time: str
    person: str


class Deployment(NamedTuple):
    """The checksums of the model that a station runs for a product, and of the one ordered.

    `state` is "running", "refused", "waiting" (the station has the order), "sent" (it has not yet
    answered), or "replaced" (it took the order, and now runs another model).
    """

    station: str
    name: str
    product: str
    running: str | None
    ordered: str | None
    state: str
    reason: str


def add_model(database: Database, content: bytes, person: str) -> SignedModel:
    """Keep a signed model file. The hub checks the signature, and never runs the model."""
    if len(content) > MAX_MODEL_BYTES:
        raise InputError(f"A model that goes to stations has up to {MAX_MODEL_BYTES >> 20} MB.")
    if not (signature := signature_of(content)):
        raise InputError("This is not a signed model. Sign one at the desk with `edgenir sign`.")
    key, product, checksum, serial, stations = signature
    names = file_digest(content), storable(product), checksum, fingerprint(key)
    model = SignedModel(*names, serial, list(stations), now(), storable(person))
    with database.write() as connection:
        insert = upsert(connection, models).on_conflict_do_nothing().returning(models.c.sha256)
        if connection.scalar(insert, {**model._asdict(), "file": content}):
            text = f"Added {_title(model)}, signed by {model.signer}."
            append_action(connection, person, "model", text, sha256=model.sha256)
    return model


def signed_models(database: Database) -> list[SignedModel]:
    """Return the files that the hub keeps, the latest signed first."""
    query = sql.select(*models.c[SignedModel._fields]).order_by(models.c.serial.desc())
    return [SignedModel(*row) for row in database.rows(query)]


def model_file(database: Database, sha256: str) -> bytes:
    query = sql.select(models.c.file).where(models.c.sha256 == storable(sha256))
    for (content,) in database.rows(query):
        return bytes(content)
    raise InputError("The hub has no such model.")


def roll_out(
    database: Database, sha256: str, stations: Sequence[str] | None, person: str
) -> list[str]:
    """Order stations to run a model, and return their names.

    None means every station that the hub knows and the signature allows.
    """
    model = next((each for each in signed_models(database) if each.sha256 == sha256), None)
    if not model:
        raise InputError("The hub has no such model.")
    names = _station_names(database, stations)
    if stations is None and model.stations:
        names = [name for name in names if name in model.stations]
    return _give_orders(database, dict.fromkeys(names, model), person, roll_back=False)


def roll_back(
    database: Database, product: str, stations: Sequence[str] | None, person: str
) -> list[str]:
    """Order stations to return to the model that they had before their last order.

    A station takes no old signature, so that model must have been signed again and added.
    None means every station that has an order for the product.
    """
    query = orders.select().where(orders.c.product == storable(product)).order_by(orders.c.id)
    before = {row.station: row.replaces for row in database.rows(query)}
    newest = {each.checksum: each for each in reversed(signed_models(database))}
    chosen = {}
    for name in list(before) if stations is None else _station_names(database, stations):
        if not (checksum := before.get(name)):
            raise InputError(f"The hub knows of no earlier model of {product} at {name}.")
        if checksum not in newest:
            raise InputError(
                f"{name} had {product} ({checksum[:8]}) before. Sign that model with "
                "`edgenir sign`, add it here, and roll back again."
            )
        chosen[name] = newest[checksum]
    return _give_orders(database, chosen, person, roll_back=True)


def deployments(database: Database) -> list[Deployment]:
    """Return, for each station and product, the model that runs and the fate of the last order."""
    ordered: dict[str, dict[str, Any]] = defaultdict(dict)
    for order in database.rows(_STANDING):
        ordered[order.station][order.product] = order
    found = []
    for chain in database.rows(chains.select().order_by(chains.c.label)):
        running = running_models(chain.status)
        reports = {each["id"]: each for each in (chain.status or {}).get("reports", ())}
        for product in sorted({*running, *ordered[chain.station]}):
            order, runs = ordered[chain.station].get(product), running.get(product)
            report = reports.get(order.token, {}) if order else {}
            state = report.get("state", "sent")
            if not order or order.checksum == runs:
                state, report = RUNNING, {}
            elif state == RUNNING:  # the status was made while the model was being changed
                state = REPLACED
            names = chain.label, chain.station, product
            wanted = order.checksum if order else None
            found.append(Deployment(*names, runs, wanted, state, report.get("reason", "")))
    return found


def standing_orders(database: Database, after: int = 0) -> tuple[int, dict[str, Orders]]:
    """Return the last order's number, and the current orders of each station with a newer one."""
    changed = sql.select(orders.c.station).where(orders.c.id > after).correlate(None)
    rows = database.rows(_STANDING.where(orders.c.station.in_(changed)))
    found: dict[str, list[Order]] = defaultdict(list)
    for row in rows:
        order = Order(row.token, row.product, row.checksum, row.sha256, row.roll_back)
        found[row.station].append(order)
    last = max((row.id for row in rows), default=after)
    return last, {name: Orders(tuple(each)) for name, each in found.items()}


def _station_names(database: Database, stations: Sequence[str] | None) -> list[str]:
    """Return the names that orders go to. A station's chains share one."""
    known = dict(database.rows(sql.select(chains.c.label, chains.c.station)))
    if unknown := [label for label in stations or () if label not in known]:
        raise InputError(f"There is no station {unknown[0][:80]!r}.")
    return sorted({known[label] for label in (known if stations is None else stations)})


def _give_orders(
    database: Database, chosen: dict[str, SignedModel], person: str, roll_back: bool
) -> list[str]:
    """Store an order for each station that does not yet run its model, and return all the names."""
    if not chosen:
        raise InputError("There is no station to give the model to.")
    serials = {each.sha256: each.serial for each in signed_models(database)}
    with database.write() as connection:
        standing = {(row.station, row.product): row for row in connection.execute(_STANDING)}
        by_contact = sql.select(*chains.c["station", "status"]).order_by(chains.c.last_contact)
        running = {name: running_models(status) for name, status in connection.execute(by_contact)}
        rows = []
        for name, model in chosen.items():
            last = standing.get((name, model.product))
            if model.stations and name not in model.stations:
                raise InputError(f"{_title(model)} was signed for other stations than {name}.")
            if last and serials.get(last.sha256, 0) > model.serial:
                raise InputError(
                    f"{name} has been sent a later signature, and takes no older one. Sign "
                    f"{_title(model)} again with `edgenir sign`, add it here, and try again."
                )
            replaces = running[name].get(model.product, "")
            if replaces == model.checksum:
                if last and last.sha256 == model.sha256:
                    continue
                replaces = last.replaces if last else ""
            cells = {"token": uuid.uuid4().hex, "time": now(), "station": name}
            cells |= {"product": model.product, "checksum": model.checksum, "sha256": model.sha256}
            cells |= {"replaces": storable(replaces), "person": storable(person)}
            rows.append({**cells, "roll_back": roll_back})
        if rows:
            connection.execute(orders.insert(), rows)
            titles = ", ".join(sorted(set(map(_title, chosen.values()))))
            to = rows[0]["station"] if len(rows) == 1 else f"{len(rows)} stations"
            action, verb = ("roll-back", "back to") if roll_back else ("roll-out", "out")
            files = {row["station"]: row["sha256"] for row in rows}
            append_action(connection, person, action, f"Rolled {verb} {titles} at {to}.", to=files)
    return list(chosen)


def running_models(status: dict[str, Any] | None) -> dict[str, str]:
    """Return the checksum of each product's model, from a station's stored status."""
    return {each["product"]: each["checksum"] for each in (status or {}).get("products", ())}


def _title(model: SignedModel) -> str:
    return f"{model.product} ({model.checksum[:8]})"
