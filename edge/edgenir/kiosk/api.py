"""The JSON API, which docs/kiosk.md describes. It only passes requests on."""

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

from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.details import details
from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.mqtt import MqttPublisher
from edgenir.kiosk.products import MAX_MODEL_BYTES
from edgenir.kiosk.settings import LANGUAGES, PAGE, RANGES
from edgenir.kiosk.stick import save_csv
from edgenir.kiosk.supervisor import Supervisor, has_pin
from edgenir.kiosk.web import ERROR_HANDLERS, Call, Changes, json_response, route
from edgenir.quality import check_sample
from edgenir.records import CHECK, Records, Selection
from edgenir.records.export import csv_lines
from edgenir.station import Label, Station
from edgenir.version import __version__

_LONG_POLL_S = 5
_PAGE_SIZE = 30


class Api:
    """`records` is a connection of its own, so that the state never waits for a scan."""

    def __init__(
        self,
        controller: KioskController,
        records: Records,
        publisher: MqttPublisher | None,
        stick: Path | None,
    ) -> None:
        self.changes = Changes()
        self._controller, self._records, self._publisher = controller, records, publisher
        self._supervisor, self._stick = Supervisor(), stick
        controller.listeners.append(self.changes.announce)

    def application(self) -> Starlette:
        routes = [
            Route("/api/state", self._state),
            route("POST /api/scans", self._scan),
            route("PUT /api/selection", self._select),
            route("DELETE /api/activity", lambda call: self._controller.cancel()),
            route("DELETE /api/missed-exports", self._forget_missed_exports),
            route("POST /api/references", self._take_reference),
            route("POST /api/checks", self._check),
            route("POST /api/noise-tests", self._test_noise),
            route("GET /api/chart", self._chart),
            route("GET /api/records", self._history),
            route("GET /api/records.csv", self._download),
            route("POST /api/exports", self._save_to_stick),
            route("GET /api/records/{number}", self._record),
            route("GET /api/supervisor", self._about_pin),
            route("POST /api/supervisor", self._sign_in),
            route("DELETE /api/supervisor", self._sign_out),
            route("PATCH /api/settings", self._configure),
            Route("/api/models", self._import, methods=["POST"], max_body_size=MAX_MODEL_BYTES),
            route("GET /api/rollbacks", self._preview_roll_back),
            route("POST /api/rollbacks", self._roll_back),
            Mount("/", StaticFiles(directory=PAGE, html=True)),
        ]
        return Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)

    async def _state(self, request: Request) -> Response:
        await self.changes.wait(Call(request, b"").number("after"), _LONG_POLL_S)
        revision = self.changes.revision
        state = await run_in_threadpool(self._controller.state, self._records)
        fleet = self._publisher.describe() if self._publisher else None
        state |= {"revision": revision, "fleet": fleet, "stick": self._stick is not None}
        return json_response({**state, "version": __version__})

    def _scan(self, call: Call) -> dict[str, Any]:
        product, tap, *label = call.fields(product=str, tap=str, sample=str, operator=str, note=str)
        record = self._controller.scan(product, Label(*(text or "" for text in label)), tap)
        return record.to_dict(spectra=False)

    def _select(self, call: Call) -> None:
        self._controller.select(*call.fields(product=str, sample=str, seen=int))

    def _forget_missed_exports(self, call: Call) -> None:
        self._controller.instrument.forget_missed_exports()
        self._controller.changed()

    def _take_reference(self, call: Call) -> None:
        self._controller.take_reference(call.fields(kind=str)[0] or "white")

    def _check(self, call: Call) -> dict[str, Any]:
        product, restart = call.fields(product=str, restart=bool)
        if restart:
            self._require_supervisor(call.request)
        return self._controller.check(product, bool(restart)).to_dict(spectra=False)

    def _test_noise(self, call: Call) -> dict[str, Any]:
        return self._controller.test_noise().to_dict(spectra=False)

    def _chart(self, call: Call) -> dict[str, Any]:
        controller = self._controller
        selection = Selection(
            kind=CHECK,
            model_checksum=controller.products.model(
                call.query("product") or controller.product
            ).checksum,
            instrument=controller.instrument.name or None,
            simulated=controller.instrument.simulated,
        )
        with Records() as records:
            latest = records.latest(selection, 1)
            series = Station(records).series(latest[0]) if latest else []
        return {"charts": check_sample.chart(series)}

    def _history(self, call: Call) -> dict[str, Any]:
        with Records() as records:
            page = records.latest(_selection(call), _PAGE_SIZE + 1)
        shown = [record.to_dict(spectra=False) for record in page[:_PAGE_SIZE]]
        return {"records": shown, "more": len(page) > _PAGE_SIZE}

    def _download(self, call: Call) -> Response:
        chunks = _csv(self._records.frozen(_selection(call)))
        headers = {"content-disposition": 'attachment; filename="edgenir-records.csv"'}
        return StreamingResponse(chunks, media_type="text/csv", headers=headers)

    def _save_to_stick(self, call: Call) -> dict[str, str]:
        return {"file": save_csv(self._stick, _csv(self._records.frozen(_selection(call))))}

    def _record(self, call: Call) -> dict[str, Any]:
        for record in self._records.latest(Selection(number=call.number("number")), 1):
            scan = record.typical_scan()
            model = self._controller.products.with_checksum(record.model_checksum)
            return {
                **record.to_dict(spectra=False),
                "pictures": scan and details(scan, model, record.results),
            }
        raise RefusedError(404, "no-record", "There is no record with that number.")

    def _about_pin(self, call: Call) -> dict[str, Any]:
        return {"has_pin": has_pin(), "wait_s": self._supervisor.wait_seconds()}

    def _sign_in(self, call: Call) -> dict[str, Any]:
        session = self._supervisor.sign_in(call.fields(pin=str)[0] or "")
        return {"session": session, "languages": LANGUAGES, "ranges": RANGES}

    def _sign_out(self, call: Call) -> None:
        self._supervisor.sign_out(call.request.headers.get("x-supervisor", ""))

    def _configure(self, call: Call) -> dict[str, Any]:
        self._require_supervisor(call.request)
        self._controller.configure(call.json())
        return self._controller.settings._asdict()

    async def _import(self, request: Request) -> Response:
        await run_in_threadpool(self._require_supervisor, request)  # before a large body is read
        content = await request.body()
        return json_response(
            await run_in_threadpool(self._controller.adopt, content, self._records)
        )

    def _preview_roll_back(self, call: Call) -> dict[str, Any]:
        self._require_supervisor(call.request)
        return self._controller.products.before_last_import(call.query("product") or "")

    def _roll_back(self, call: Call) -> dict[str, Any]:
        self._require_supervisor(call.request)
        return self._controller.roll_back(call.fields(product=str)[0] or "")

    def _require_supervisor(self, request: Request) -> None:
        self._supervisor.require(request.headers.get("x-supervisor", ""))


def _csv(selection: Selection) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}"  # or Excel misreads names with accents
    with Records() as records:
        lines = csv_lines(records, selection, spectra=False)
        yield from iter(lambda: "".join(islice(lines, 200)), "")


def _selection(call: Call) -> Selection:
    texts: dict[str, Any] = {
        name: call.query(name) for name in ("search", "kind", "outcome", "since", "until")
    }
    return Selection(before=call.number("before"), **texts)
