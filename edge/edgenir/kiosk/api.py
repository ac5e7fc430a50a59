"""The JSON API, which docs/kiosk-api.md describes. It only passes requests on."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from edgenir.grading.record import fruit_columns, record_dict
from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.details import details
from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.keys import describe_keys, remove_key, trust_key
from edgenir.kiosk.mqtt import MqttPublisher
from edgenir.kiosk.people import Role, Sessions, people, remove_person, set_person
from edgenir.kiosk.products import MAX_MODEL_BYTES
from edgenir.kiosk.settings import LANGUAGES, PAGE, RANGES
from edgenir.kiosk.state import kiosk_state
from edgenir.kiosk.stick import save_csv
from edgenir.kiosk.supervisor import has_pin
from edgenir.kiosk.texts import catalogue, search_labels
from edgenir.kiosk.web import ERROR_HANDLERS, Call, Changes, json_response, route
from edgenir.quality.hub_alarms import lift_hub_alarms
from edgenir.quality.status import CheckPolicy
from edgenir.records import Kind, Records, Selection
from edgenir.records.audit import Action, audit, audited
from edgenir.records.export import csv_lines
from edgenir.records.search import search
from edgenir.signing.signature import fingerprint, parse_public_key
from edgenir.station import Label, Station
from edgenir.version import __version__
from edgenir_devices.errors import InputError

_LONG_POLL_S = 5
_PAGE_SIZE = 30
_DAYS_PER_PAGE = 59


class Api:
    """The API's handlers. They have `records` of their own, so as never to wait for a scan."""

    def __init__(
        self,
        controller: KioskController,
        records: Records,
        publisher: MqttPublisher | None,
        stick: Path | None,
    ) -> None:
        self.changes = Changes()
        self._controller, self._records, self._publisher = controller, records, publisher
        self._sessions, self._stick = Sessions(), stick
        controller.listeners.append(self.changes.announce)

    def application(self) -> Starlette:
        routes = [
            Route("/api/state", self._state),
            route("GET /api/texts", self._texts),
            route("POST /api/scans", self._scan),
            route("PUT /api/selection", self._select),
            route("DELETE /api/activity", lambda call: self._controller.tasks.cancel()),
            route("DELETE /api/missed-exports", self._forget_missed_exports),
            route("POST /api/references", self._take_reference),
            route("POST /api/checks", self._check),
            route("POST /api/noise-tests", self._test_noise),
            route("GET /api/check-samples", self._check_samples),
            route("GET /api/chart", self._chart),
            route("GET /api/days", self._days),
            route("GET /api/records", self._history),
            route("GET /api/records.csv", self._download),
            route("POST /api/exports", self._save_to_stick),
            route("GET /api/records/{number}", self._record),
            route("GET /api/supervisor", self._about_pin),
            route("POST /api/supervisor", self._sign_in),
            route("DELETE /api/supervisor", self._sign_out),
            route("POST /api/operator", self._sign_in_operator),
            route("DELETE /api/operator", self._sign_out_operator),
            route("POST /api/people", self._set_person),
            route("DELETE /api/people", self._remove_person),
            route("GET /api/keys", self._keys),
            route("POST /api/keys", self._trust_key),
            route("DELETE /api/keys", self._remove_key),
            route("POST /api/fingerprints", self._fingerprint),
            route("PATCH /api/settings", self._configure),
            route("PATCH /api/check-policy", self._set_check_policy),
            route("DELETE /api/hub-alarms", self._lift_alarms),
            Route("/api/models", self._import, methods=["POST"], max_body_size=MAX_MODEL_BYTES),
            route("GET /api/rollbacks", self._preview_roll_back),
            route("POST /api/rollbacks", self._roll_back),
            Mount("/", StaticFiles(directory=PAGE, html=True)),
        ]
        return Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)

    async def _state(self, request: Request) -> Response:
        await self.changes.wait(Call(request, b"").number("after"), _LONG_POLL_S)
        revision = self.changes.revision
        state = await run_in_threadpool(kiosk_state, self._controller, self._records)
        fleet = await run_in_threadpool(self._publisher.describe) if self._publisher else None
        state |= {"revision": revision, "fleet": fleet, "stick": self._stick is not None}
        return json_response({**state, "version": __version__})

    def _texts(self, call: Call) -> dict[str, Any]:
        language = self._controller.settings.language
        return {"language": language, "texts": catalogue(language)}

    def _scan(self, call: Call) -> dict[str, Any]:
        product, tap, *label = call.fields(product=str, tap=str, sample=str, operator=str, note=str)
        record = self._controller.scan(product, Label(*(text or "" for text in label)), tap)
        return record_dict(record)

    def _select(self, call: Call) -> None:
        self._controller.select(*call.fields(product=str, sample=str, seen=int))

    def _forget_missed_exports(self, call: Call) -> None:
        self._controller.instrument.forget_missed_exports()
        self._controller.changed()

    def _take_reference(self, call: Call) -> None:
        self._controller.take_reference(call.fields(kind=str)[0] or "white")

    def _check(self, call: Call) -> dict[str, Any]:
        product, sample, restart = call.fields(product=str, sample=str, restart=bool)
        by = self._require_supervisor(call.request) if restart else ""
        return record_dict(self._controller.check(product, sample or "", bool(restart), by))

    def _test_noise(self, call: Call) -> dict[str, Any]:
        return record_dict(self._controller.test_noise())

    def _check_samples(self, call: Call) -> dict[str, Any]:
        product = call.query("product") or self._controller.product
        return {
            "samples": Station(self._records).check_samples(self._controller.instrument.id, product)
        }

    def _chart(self, call: Call) -> dict[str, Any]:
        controller = self._controller
        model = controller.products.model(call.query("product") or controller.product)
        with Records() as records:
            charts = Station(records).charts(controller.instrument.id, model, call.query("sample"))
        return {"charts": [chart.to_dict() for chart in charts]}

    def _days(self, call: Call) -> dict[str, Any]:
        days = self._records.days(_DAYS_PER_PAGE + 1, call.query("before"))
        return {"days": days[:_DAYS_PER_PAGE], "more": len(days) > _DAYS_PER_PAGE}

    def _history(self, call: Call) -> dict[str, Any]:
        selection, offset = self._selection(call), call.number("offset") or 0
        words, rest = selection.words or "", selection._replace(words=None)
        with Records() as records:
            page = search(records, words, rest, _PAGE_SIZE + 1, offset, selection.labels)
        return {
            "records": list(map(record_dict, page[:_PAGE_SIZE])),
            "more": len(page) > _PAGE_SIZE,
        }

    def _download(self, call: Call) -> Response:
        chunks = _csv(self._records.frozen(self._selection(call)))
        headers = {"content-disposition": 'attachment; filename="edgenir-records.csv"'}
        return StreamingResponse(chunks, media_type="text/csv", headers=headers)

    def _save_to_stick(self, call: Call) -> dict[str, str]:
        return {"file": save_csv(self._stick, _csv(self._records.frozen(self._selection(call))))}

    def _record(self, call: Call) -> dict[str, Any]:
        for record in self._records.latest(Selection(number=call.number("number")), 1):
            scan = record.typical_scan()
            model = self._controller.products.with_checksum(record.model_checksum)
            return {
                **record_dict(record),
                "pictures": scan and details(scan, model, record.results),
            }
        raise RefusedError(404, "no-record", "There is no record with that number.")

    def _about_pin(self, call: Call) -> dict[str, Any]:
        wait_s = self._sessions.wait_seconds(call.query("name") or "")
        return {"has_pin": has_pin(), "wait_s": wait_s, "people": _people()}

    def _sign_in(self, call: Call) -> dict[str, Any]:
        session = self._open_session(call)
        self._sessions.require(session)
        return {"session": session, "languages": LANGUAGES, "ranges": RANGES}

    def _sign_out(self, call: Call) -> None:
        self._sessions.sign_out(call.request.headers.get("x-supervisor", ""))

    def _sign_in_operator(self, call: Call) -> dict[str, str]:
        if not call.json().get("name"):
            raise InputError("An operator signs in with a name and a PIN.")
        session = self._open_session(call)
        person = self._sessions.require(session, Role.OPERATOR)
        self._sessions.sign_out(session)
        self._controller.set_operator(person.name)
        return {"operator": person.name}

    def _sign_out_operator(self, call: Call) -> None:
        name = self._controller.operator
        self._controller.set_operator("")
        if name:
            audit(Action("sign-out", name, "Signed out."))

    def _set_person(self, call: Call) -> dict[str, Any]:
        by = self._require_supervisor(call.request)
        name, role, pin = (each or "" for each in call.fields(name=str, role=str, pin=str))
        set_person(name, role, pin, by)
        self._controller.changed()
        return {"people": _people()}

    def _remove_person(self, call: Call) -> dict[str, Any]:
        by = self._require_supervisor(call.request)
        if call.query("name") == by:  # or the kiosk might be left with no supervisor
            raise InputError("You cannot remove yourself. Ask another supervisor.")
        remove_person(call.query("name") or "", by)
        self._controller.changed()
        return {"people": _people()}

    def _trust_key(self, call: Call) -> dict[str, str]:
        by = self._require_supervisor(call.request)
        key, name = call.fields(key=str, name=str)
        facts = trust_key(key or "", name or "", by)
        self._controller.changed()
        return facts

    def _remove_key(self, call: Call) -> dict[str, str]:
        by = self._require_supervisor(call.request)
        facts = remove_key(call.query("fingerprint") or "", by)
        self._controller.changed()
        return facts

    def _keys(self, call: Call) -> dict[str, Any]:
        return {"keys": describe_keys()}

    def _fingerprint(self, call: Call) -> dict[str, str]:
        return {"fingerprint": fingerprint(parse_public_key(call.fields(key=str)[0] or ""))}

    def _configure(self, call: Call) -> dict[str, Any]:
        by = self._require_supervisor(call.request)
        self._controller.configure(call.json(), by)
        return self._controller.settings._asdict()

    def _set_check_policy(self, call: Call) -> dict[str, Any]:
        by = self._require_supervisor(call.request)
        call.fields(interval_hours=int, binding=bool)
        changes = {name: value for name, value in call.json().items() if value is not None}
        old = CheckPolicy.load()
        policy = old._replace(**changes)
        with audited(Action.of_settings("check-policy", by, old, policy)):
            policy.save()
        self._controller.changed()
        return policy._asdict()

    def _lift_alarms(self, call: Call) -> None:
        lift_hub_alarms(self._require_supervisor(call.request))
        self._controller.changed()

    async def _import(self, request: Request) -> Response:
        by = await run_in_threadpool(self._require_supervisor, request)  # before the large body
        content = await request.body()
        return json_response(
            await run_in_threadpool(self._controller.adopt, content, self._records, by)
        )

    def _preview_roll_back(self, call: Call) -> dict[str, Any]:
        self._require_supervisor(call.request)
        return self._controller.products.before_last_import(call.query("product") or "")

    def _roll_back(self, call: Call) -> dict[str, Any]:
        by = self._require_supervisor(call.request)
        return self._controller.roll_back(call.fields(product=str)[0] or "", by)

    def _selection(self, call: Call) -> Selection:
        if call.query("kind") == Kind.AUDIT:
            self._require_supervisor(call.request)
        texts: dict[str, Any] = {
            name: call.query(name) for name in ("kind", "outcome", "since", "until")
        }
        labels = search_labels(self._controller.settings.language)
        return Selection(
            before=call.number("before"), words=call.query("search"), labels=labels, **texts
        )

    def _open_session(self, call: Call) -> str:
        pin, name = call.fields(pin=str, name=str)
        try:
            return self._sessions.sign_in(pin or "", name or "")
        finally:
            self._controller.changed()  # its record has taken the number that the screen shows

    def _require_supervisor(self, request: Request) -> str:
        """Return the signed-in supervisor's name."""
        return self._sessions.require(request.headers.get("x-supervisor", "")).name


def _people() -> list[dict[str, Any]]:
    return [person._asdict() for person in people()]


def _csv(selection: Selection) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}"  # or Excel misreads names with accents
    with Records() as records:
        lines = csv_lines(records, selection, spectra=False, extra=fruit_columns)
        yield from iter(lambda: "".join(islice(lines, 200)), "")
