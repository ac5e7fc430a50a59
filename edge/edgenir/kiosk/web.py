"""The plumbing between HTTP and an API's plain functions, for the kiosk and the hub."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from edgenir.kiosk.errors import explain
from edgenir.records.record import to_json
from edgenir_devices.errors import EdgenirError, InputError

MAX_REQUEST_BYTES = 16 * 2**10

_KINDS = {str: "a text", int: "a whole number", bool: "true or false", list: "a list"}


class Call:
    """A request whose body has arrived."""

    def __init__(self, request: Request, body: bytes) -> None:
        self.request, self.body = request, body

    def json(self) -> dict[str, Any]:
        try:
            content = orjson.loads(self.body or b"{}")
        except orjson.JSONDecodeError as error:
            raise InputError(f"The body is not JSON: {error}.") from error
        if not isinstance(content, dict):
            raise InputError('The body is a JSON object, such as {"sample": "A12"}.')
        return content

    def fields(self, **kinds: type) -> list[Any]:
        """Return the body's fields, or None for each that is absent. An unknown one is an error."""
        content = self.json()
        for name, value in content.items():
            if name not in kinds:
                raise InputError(f"The fields are {', '.join(kinds) or 'none'}; not {name!r}.")
            if value is not None and type(value) is not kinds[name]:
                raise InputError(f"The field {name} is {_KINDS[kinds[name]]}.")
        return [content.get(name) for name in kinds]

    def query(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def number(self, name: str) -> int | None:
        text = self.request.path_params.get(name) or self.query(name)
        if text is not None and not (text.isdecimal() and len(text) <= 12):
            raise InputError(f"{name} is a whole number of up to 12 digits, not {text[:40]!r}.")
        return None if text is None else int(text)


def route(
    line: str,
    handler: Callable[[Call], Any],
) -> Route:
    """Route `METHOD /path` to a handler, which runs on a worker thread and answers in JSON."""

    async def endpoint(request: Request) -> Response:
        answer = await run_in_threadpool(handler, Call(request, await request.body()))
        return answer if isinstance(answer, Response) else json_response(answer or {})

    method, path = line.split()
    return Route(path, endpoint, methods=[method], max_body_size=MAX_REQUEST_BYTES)


def json_response(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, explained = error.status_code, {"code": "bad-request", "text": error.detail}
    else:
        status, explained = explain(error)
    return json_response({"error": explained}, status)


ERROR_HANDLERS = dict.fromkeys(
    (EdgenirError, HTTPException, ClientDisconnect, Exception), _error_response
)


class Changes:
    """Lets a request wait until another thread has changed something."""

    def __init__(self) -> None:
        self.revision = 0
        self._revisions = count(1)
        self._waiting: set[asyncio.Future[None]] = set()

    def announce(self) -> None:
        self.revision = next(self._revisions)
        for waiter in self._waiting.copy():
            waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def wait(self, seen: int | None, seconds: float) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiting.add(waiter)
        try:
            if seen == self.revision:
                with suppress(TimeoutError):
                    await asyncio.wait_for(waiter, seconds)
        finally:
            self._waiting.discard(waiter)


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
