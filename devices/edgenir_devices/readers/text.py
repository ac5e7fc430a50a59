"""Turns a file's bytes into text."""

import codecs
import io
from collections.abc import Iterator
from typing import Any

from edgenir_devices.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel and instruments' programs save
_PIECE_BYTES = 2**17


def decode(content: bytes, encoding: str | None = None) -> str:
    """Return the text in `content`, which is UTF-8, UTF-16 or Windows-1252 unless stated."""
    if not encoding and content.isascii():  # spares most commands the import
        return content.decode()
    from charset_normalizer import from_bytes

    # Tables are not prose, so no text is refused for looking untidy.
    matches = from_bytes(
        content,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        threshold=float("inf"),
        preemptive_behaviour=False,
    )
    if not matches:
        raise _not_text(encoding)
    # Most UTF-8 is also valid Windows-1252, and the library's ranking garbles some short tables.
    return str(min(matches, key=lambda match: match.encoding == "cp1252"))


def decode_stream(stream: "io.BufferedReader[Any]", encoding: str | None = None) -> Iterator[str]:
    """Yield a file's text in pieces, so that a big table is never held whole."""
    if encoding or stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        pieces = iter(lambda: stream.read(_PIECE_BYTES), b"")
        try:
            yield from codecs.iterdecode(pieces, encoding or "utf-16")
        except UnicodeError:
            raise _not_text(encoding) from None
        return
    while piece := stream.read(_PIECE_BYTES):
        rest = bytearray()  # so that no character is cut in two
        while (rest or piece)[-1] > 127 and len(rest) < _PIECE_BYTES and (byte := stream.read(1)):
            rest += byte
        yield decode(piece + rest if rest else piece)


def _not_text(encoding: str | None) -> InputError:
    return InputError(
        f"It is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Save it as CSV UTF-8, "
        "or name its encoding with --encoding."
    )
