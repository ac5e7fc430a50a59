"""Turns a file's bytes into text."""

from edgenir_devices.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel and instruments' programs save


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
        raise InputError(
            f"It is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Save it as CSV UTF-8, "
            "or name its encoding with --encoding."
        )
    # Most UTF-8 is also valid Windows-1252, and the library's ranking garbles some short tables.
    return str(min(matches, key=lambda match: match.encoding == "cp1252"))
