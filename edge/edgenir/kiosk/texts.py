"""The page's words in the chosen language. English stands in for whatever is missing or broken."""

import json
import logging
import re
from functools import cache

from edgenir.kiosk.settings import PAGE

_PLACEHOLDER = re.compile(r"\{\w+\}")

_log = logging.getLogger(__name__)


@cache
def catalogue(language: str) -> dict[str, str]:
    english = _read("en")
    try:
        translated = _read(language)
    except (OSError, TypeError, ValueError) as error:
        _log.warning("The translation %s.json is broken (%s). English is used.", language, error)
        return english
    if broken := [key for key, text in translated.items() if not _fits(text, english.get(key))]:
        _log.warning("In %s.json, English replaces the broken %s.", language, ", ".join(broken))
    return english | {key: text for key, text in translated.items() if key not in broken}


def search_labels(language: str) -> dict[str, str]:
    """Return the text that the history's rows show for each stored word."""
    texts = catalogue(language)
    prefixes = ("outcome.", "kind.", "class.", "lane.")
    labels = {key.partition(".")[2]: texts[key] for key in texts if key.startswith(prefixes)}
    labels["gate-missed"] = texts["verdict.gate-missed"]
    return labels | {word: texts[word] for word in ("simulated", "video")}


def _read(language: str) -> dict[str, str]:
    return dict(json.loads((PAGE / "texts" / f"{language}.json").read_bytes()))


def _fits(text: object, english: str | None) -> bool:
    """Return whether a translation is a text with the same placeholders as the English."""
    if not isinstance(text, str) or not text.strip():
        return False
    return set(_PLACEHOLDER.findall(text)) == set(_PLACEHOLDER.findall(english or ""))
