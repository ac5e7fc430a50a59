"""The plumbing between HTTP and an API's plain functions, for the kiosk and the hub."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import orjson
import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgenir.kiosk.errors import explain
from edgenir.records.record import to_json
from edgenir_devices.errors import EdgenirError, InputError

MAX_REQUEST_BYTES = 16 * 2**10

_MAX_CONNECTIONS = 100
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
        """Each is None if it is absent. A field that is misspelt is an error, never ignored."""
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
    """The handler runs on a worker thread. What it returns is sent as JSON."""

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


def server_config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=10,
    )


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "If a kiosk or a hub is running already, stop it or choose another --port."
        ) from error
    # Without this, each answer's second packet would wait 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def page_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def tell_systemd(message: str) -> None:
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            abstract = address.startswith("@")
            line.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" * abstract + address[abstract:])
