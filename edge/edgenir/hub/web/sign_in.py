"""Who is calling the hub: a person with a session, or a script with the read-only token."""

import secrets
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from edgenir.hub.audit import record_action
from edgenir.hub.database import Database
from edgenir.kiosk.access import TOKEN, cookie_name
from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.people import Person, Role, Sessions, people
from edgenir.kiosk.texts import catalogue
from edgenir.kiosk.web import Call, json_response
from edgenir.records.audit import Action
from edgenir_devices.errors import InputError

_IDLE_S = 3600
_COOKIE = "edgenir-hub"
_SCRIPT = Person("(token)", Role.OPERATOR)


class SignIn:
    """Anyone with a name and a PIN may read, and a supervisor may change things."""

    def __init__(self, database: Database, token: str) -> None:
        if token and not TOKEN.fullmatch(token):
            raise InputError("EDGENIR_HUB_TOKEN is a secret of 16 or more letters and digits.")
        self._database, self._token = database, token
        self._sessions = Sessions(idle_s=_IDLE_S, record=self._record)

    def open(self, call: Call) -> Response:
        name, pin = call.fields(name=str, pin=str)
        if not people():
            text = (
                "No one has a PIN yet. On the hub, run `edgenir people add NAME --role supervisor`."
            )
            raise RefusedError(403, "no-pin", text)
        if not (name and pin):  # with no name, the kiosk's shared PIN would do
            raise InputError("Give a name and a PIN.")
        session = self._sessions.sign_in(pin, name)
        answer = json_response({"session": session})
        encrypted = call.request.headers.get("origin", str(call.request.url)).startswith("https:")
        cookie = cookie_name(_COOKIE, call.request)
        answer.set_cookie(cookie, session, secure=encrypted, httponly=True, samesite="strict")
        return answer

    def describe(self, call: Call) -> dict[str, Any]:
        return {**self.require(call.request)._asdict(), "texts": catalogue("en")}

    def close(self, call: Call) -> None:
        if session := _secret(call.request):
            self._sessions.sign_out(session)

    def require(self, request: Request, role: Role = Role.OPERATOR) -> Person:
        """Return the caller, or raise RefusedError if they lack that role."""
        secret = _secret(request)
        if self._token and secrets.compare_digest(secret.encode(), self._token.encode()):
            if role == Role.SUPERVISOR:
                raise RefusedError(403, "not-supervisor", "The token only reads. Sign in instead.")
            return _SCRIPT
        try:
            return self._sessions.require(secret, role)
        except RefusedError as error:
            if error.code != "signed-out":
                raise
            text = "Sign in first. A script sends EDGENIR_HUB_TOKEN, or a session, as a Bearer."
            raise RefusedError(401, error.code, text) from error

    def _record(self, action: Action) -> None:
        record_action(self._database, action.person, action.name, action.text)


def _secret(request: Request) -> str:
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    return bearer or request.cookies.get(cookie_name(_COOKIE, request), "")
