"""The JSON API, which docs/hub-page.md describes. It only passes requests on."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from edgenir.fleet.protocol import MAX_MODEL_BYTES
from edgenir.hub import audit, bias, export, findings, laboratory, rollout, stations
from edgenir.hub.database import Database, DatabaseError, now
from edgenir.hub.search import Search, latest
from edgenir.hub.web import samples
from edgenir.hub.web.sign_in import SignIn
from edgenir.kiosk.details import details
from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.people import Role
from edgenir.kiosk.settings import PAGE as KIOSK_PAGE
from edgenir.kiosk.web import ERROR_HANDLERS, MAX_REQUEST_BYTES, Call, json_response, route
from edgenir.records.laboratory import read_table
from edgenir_devices.errors import InputError

PAGE = Path(__file__).with_name("page")
MAX_TABLE_BYTES = 8 * 2**20

_PAGE_SIZE = 50
_MAX_STATIONS_BYTES = 2**20  # a list of ten thousand names
_FILTERS = ("station", "kind", "model", "instrument", "outcome", "since", "until")
_BOM = "\N{BYTE ORDER MARK}"  # or Excel misreads names with accents


class Api:
    def __init__(
        self, database: Database, sign_in: SignIn, problem: Callable[[], str | None]
    ) -> None:
        self._database, self._sign_in, self._problem = database, sign_in, problem

    def application(self) -> Starlette:
        read, change = self._read_route, self._change_route
        routes = [
            route("POST /api/session", self._sign_in.open),
            route("GET /api/session", self._sign_in.describe),
            route("DELETE /api/session", self._sign_in.close),
            read("/api/stations", self._stations),
            read("/api/station", self._station),
            read("/api/records", self._records),
            read("/api/records.csv", self._records_csv),
            read("/api/record", self._record),
            read("/api/samples", self._samples),
            read("/api/biases", self._biases),
            change("/api/laboratory", self._attach, MAX_TABLE_BYTES),
            read("/api/update.csv", self._update_csv),
            read("/api/models", self._models),
            change("/api/models", self._add_model, MAX_MODEL_BYTES),
            change("/api/rollouts", self._roll_out, _MAX_STATIONS_BYTES),
            change("/api/rollbacks", self._roll_back, _MAX_STATIONS_BYTES),
            read("/api/findings", self._findings),
            change("/api/reviews", self._review, MAX_REQUEST_BYTES),
            read("/api/actions", self._actions),
            Mount("/kiosk", StaticFiles(directory=KIOSK_PAGE)),
            Mount("/", StaticFiles(directory=PAGE, html=True)),
        ]
        return Starlette(
            routes=routes, exception_handlers={**ERROR_HANDLERS, DatabaseError: _unavailable}
        )

    def _read_route(self, path: str, handler: Callable[[Call], Any]) -> Route:
        def signed_in(call: Call) -> Any:
            self._sign_in.require(call.request)
            return handler(call)

        return route(f"GET {path}", signed_in)

    def _change_route(
        self, path: str, handler: Callable[[Call, str], Any], max_bytes: int
    ) -> Route:
        """Return a route whose handler gets the supervisor's name, known before a body is read."""

        async def endpoint(request: Request) -> Response:
            person = await run_in_threadpool(self._sign_in.require, request, Role.SUPERVISOR)
            call = Call(request, await request.body())
            return json_response(await run_in_threadpool(handler, call, person.name) or {})

        return Route(path, endpoint, methods=["POST"], max_body_size=max_bytes)

    def _stations(self, call: Call) -> dict[str, Any]:
        listed = [each.to_dict() for each in stations.overview(self._database)]
        return {
            "stations": listed,
            "time": now(),
            "recent_days": stations.RECENT_DAYS,
            "problem": self._problem(),
        }

    def _station(self, call: Call) -> dict[str, Any]:
        asked = self._database, call.query("station") or ""
        return stations.station(*asked).to_dict() | {
            "days": _dicts(stations.days(*asked)),
            "charts": [each.to_dict() for each in stations.control_charts(*asked)],
            "trends": [each.to_dict() for each in stations.trends(*asked)],
        }

    def _records(self, call: Call) -> dict[str, Any]:
        page = latest(self._database, _search(call), _PAGE_SIZE + 1, call.number("offset") or 0)
        listed = [each.to_dict() for each in page[:_PAGE_SIZE]]
        return {"records": listed, "more": len(page) > _PAGE_SIZE}

    def _records_csv(self, call: Call) -> Response:
        return _download("edgenir-records.csv", export.csv_lines(self._database, _search(call)))

    def _record(self, call: Call) -> dict[str, Any]:
        search = Search(call.query("station") or "", call.number("record") or 0, call.query("kind"))
        for found in latest(self._database, search, 1, spectra=True):
            scan = found.record.typical_scan()
            return {**found.to_dict(), "pictures": scan and details(scan, None)}
        raise RefusedError(404, "no-record", "That station has no record with that number.")

    def _samples(self, call: Call) -> dict[str, Any]:
        count = call.number("count")
        chosen = samples.choose(self._database, _search(call), 10 if count is None else count)
        return {"samples": [each.to_dict() for each in chosen], "csv": samples.request_form(chosen)}

    def _biases(self, call: Call) -> dict[str, Any]:
        found = bias.biases(self._database, call.query("station"), current=False)
        return {"biases": _dicts(found)}

    def _attach(self, call: Call, person: str) -> dict[str, Any]:
        with TemporaryDirectory() as folder, _reader_warnings() as warnings:
            (upload := Path(folder) / "table").write_bytes(call.body)
            table = read_table(upload, sheet=call.query("sheet"))
            attached = laboratory.attach(self._database, table, person, _search(call))
            notes = list(dict.fromkeys(each.getMessage() for each in warnings))
        return {**attached._asdict(), "notes": notes}

    def _update_csv(self, call: Call) -> Response:
        return _download("edgenir-update.csv", export.update_lines(self._database, _search(call)))

    def _models(self, call: Call) -> dict[str, Any]:
        return {
            "models": _dicts(rollout.signed_models(self._database)),
            "deployments": _dicts(rollout.deployments(self._database)),
        }

    def _add_model(self, call: Call, person: str) -> dict[str, Any]:
        return rollout.add_model(self._database, call.body, person)._asdict()

    def _roll_out(self, call: Call, person: str) -> dict[str, Any]:
        return {
            "stations": rollout.roll_out(self._database, *_order_fields(call, "sha256"), person)
        }

    def _roll_back(self, call: Call, person: str) -> dict[str, Any]:
        return {
            "stations": rollout.roll_back(self._database, *_order_fields(call, "product"), person)
        }

    def _findings(self, call: Call) -> dict[str, Any]:
        return {
            "findings": _dicts(findings.latest_findings(self._database)),
            "set_aside": _dicts(findings.latest_set_aside(self._database)),
        }

    def _review(self, call: Call, person: str) -> None:
        findings.review_finding(self._database, call.fields(finding=int)[0] or 0, person)

    def _actions(self, call: Call) -> dict[str, Any]:
        page = audit.latest_actions(self._database, _PAGE_SIZE + 1, call.number("offset") or 0)
        return {
            "actions": _dicts(page[:_PAGE_SIZE]),
            "more": len(page) > _PAGE_SIZE,
            "first_broken": audit.first_broken_action(self._database),
        }


def _dicts(rows: Iterable[Any]) -> list[dict[str, Any]]:
    return [row._asdict() for row in rows]


def _search(call: Call) -> Search:
    filters: dict[str, Any] = {name: call.query(name) for name in _FILTERS}
    return Search(words=call.query("search"), **filters)


def _order_fields(call: Call, subject: str) -> tuple[str, list[str] | None]:
    """Read what is ordered, and for which stations. A list that is left out never means all."""
    what, names, to_all = call.fields(**{subject: str}, stations=list, all=bool)
    if bool(names) == bool(to_all) or not all(isinstance(name, str) for name in names or ()):
        raise InputError('Give either "stations", a list of names, or "all": true.')
    return what or "", names or None


def _download(name: str, lines: Iterator[str]) -> Response:
    header = next(lines)  # a refusal comes now, while it can still be sent as one
    chunks = chain([_BOM + header], iter(lambda: "".join(islice(lines, 200)), ""))
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


@contextmanager
def _reader_warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect what the readers log on this thread, such as that a value was left out."""
    handler, thread = BufferingHandler(10_000), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    log = logging.getLogger("edgenir.readers")
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)


async def _unavailable(request: Request, error: Exception) -> Response:
    return json_response({"error": {"code": "no-database", "text": str(error)}}, 503)
