"""Who may talk to the kiosk or the hub, and under which names."""

import re
import secrets
import socket
import ssl
from collections.abc import Sequence

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgenir.fleet.broker import is_loopback
from edgenir_devices.errors import InputError

TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,200}")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::([0-9]+))?")
_COOKIE = "edgenir-token"
_YEAR_S = 365 * 86400
_REFUSED_PAGE = (
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
    "<title>edgenir</title><h1>Access refused</h1>"
    "<p>Ask the supervisor for the kiosk's link, which ends in /?token=TOKEN.</p>"
)
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def cookie_name(prefix: str, request: Request) -> str:
    """Return a name for this port alone, since browsers share a host's cookies among its ports."""
    parts = _HOST.fullmatch(request.headers.get("host", "").lower())
    return f"{prefix}-{(parts and parts[3]) or ''}"


class OwnPageOnly:
    """Refuses requests under a foreign host name, or from a foreign page.

    `server` is what the refusals call it. With `public`, the machine's own name is accepted too.
    """

    def __init__(self, server: str, names: Sequence[str], public: bool) -> None:
        own = [socket.gethostname(), f"{socket.gethostname()}.local"] if public else []
        self._server = server
        self._names = {name.lower() for name in ("localhost", *own, *names)}

    def answer(self, request: Request) -> Response | None:
        """Return a refusal, or None to let the request in."""
        host = request.headers.get("host", "").lower()
        parts = _HOST.fullmatch(host)
        # A foreign name that resolves to this machine would let a foreign page read the answers.
        if not parts or (parts[1] or parts[2]) not in (*self._names, request.scope["server"][0]):
            text = f"That is not this {self._server}'s name. See --name."
            return _refusal(403, "foreign-host", text)
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            text = f"Only the {self._server}'s own page may call it."
            return _refusal(403, "foreign-origin", text)
        return None


class Access(OwnPageOnly):
    """Also asks for the kiosk's token. `names` are further host names by which it is reached."""

    def __init__(
        self,
        host: str,
        token: str = "",
        names: Sequence[str] = (),
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if (token or not is_loopback(host)) and not TOKEN.fullmatch(token):
            raise InputError(
                f"To listen on {host!r}, set EDGENIR_KIOSK_TOKEN to a secret of 16 or more letters "
                "and digits. Only a loopback address may go without one."
            )
        super().__init__("kiosk", [host, *names], public=bool(token))
        self.host, self.tls, self._token = host, tls, token

    def answer(self, request: Request) -> Response | None:
        """Return a refusal, a redirect that stores the token, or None to let the request in."""
        if (refusal := super().answer(request)) or not self._token:
            return refusal
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token", "")):
            welcome = RedirectResponse("/", 303)
            cookie = cookie_name(_COOKIE, request)
            welcome.set_cookie(
                cookie, self._token, _YEAR_S, secure=bool(self.tls), httponly=True, samesite="lax"
            )
            return welcome
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        cookies = (value for name, value in request.cookies.items() if name.startswith(_COOKIE))
        if any(map(self._is_token, (bearer, *cookies))):
            return None
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(_REFUSED_PAGE, 401)
        return _refusal(401, "no-token", "Open /?token=TOKEN, or send the token as a Bearer.")

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(), self._token.encode())


class Guard:
    """Applies the access rules to every request, and the safety headers to every answer."""

    def __init__(self, app: ASGIApp, access: OwnPageOnly) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        respond = self._access.answer(Request(scope)) or self._app
        await respond(scope, receive, send_with_headers)


def _refusal(status: int, code: str, text: str) -> Response:
    return JSONResponse({"error": {"code": code, "text": text}}, status)
