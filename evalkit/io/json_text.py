"""JSON and JSON Lines, also with the NaN and Infinity that Python writes."""

import json
import re
from typing import Any

from evalkit.errors import InputError

SPACE = re.compile(r"\s*")


def parse_json(text: str, path: str) -> Any:
    """One document; or, for JSON Lines, the list of them."""
    try:
        return _documents(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not valid JSON: {error.msg.removesuffix(' at')}.",
            file=path,
            record=f"line {error.lineno:,}, column {error.colno:,}",
            fix="If the file was cut short, write it again with json.dump.",
        ) from None
    except (ValueError, RecursionError):
        problem = "the JSON is nested too deeply, or holds a number of thousands of digits."
        raise InputError(problem, file=path, fix="Check that it is the right file.") from None


def _documents(text: str) -> Any:
    decoder = json.JSONDecoder()
    documents: list[Any] = []
    end = 0
    while (start := _after_space(text, end)) < len(text) or not documents:
        gap = text[end:start]
        if documents and "\n" not in gap and "\r" not in gap:
            raise json.JSONDecodeError("Extra data", text, start)
        document, end = decoder.raw_decode(text, start)
        documents.append(document)
    return documents if len(documents) > 1 else documents[0]


def _after_space(text: str, position: int) -> int:
    space = SPACE.match(text, position)
    assert space is not None  # it matches no characters too
    return space.end()
