"""Errors as the API reports them: a status, a stable code and the text."""

from edgenir.records import RecordsError
from edgenir.signing.signature import SignatureError
from edgenir_devices.errors import DeviceError, EdgenirError, ModelError


class RefusedError(EdgenirError):
    """A sound request that is not allowed now, or not to this caller."""

    def __init__(self, status: int, code: str, text: str) -> None:
        super().__init__(text)
        self.status, self.code = status, code


def explain(error: Exception) -> tuple[int, dict[str, str]]:
    match error:
        case RefusedError():
            status, code = error.status, error.code
        case DeviceError():
            status, code = 503, error.code
        case RecordsError():
            status, code = 507, "not-recorded"
        case SignatureError():
            status, code = 422, error.code
        case ModelError():
            status, code = 422, "bad-model"
        case EdgenirError():
            status, code = 400, "bad-request"
        case _:
            return 500, {"code": "fault", "text": "The kiosk met a fault. Its log has the cause."}
    return status, {"code": code, "text": str(error)}
