"""The log in which the readers say what they left out of a file."""


class _Log:
    """The logger "edgenir.readers". Importing logging only on first use shortens a cold start."""

    def warning(self, message: str, *arguments: object) -> None:
        import logging

        text = message % arguments if arguments else message
        shown = "".join(letter if letter.isprintable() else " " for letter in text)
        logging.getLogger("edgenir.readers").warning(shown)


#: Goes to standard error unless logging is set up.
log = _Log()
