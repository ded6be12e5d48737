"""Reading TOML into a schema, and saying where each mistake is."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fcd_outlines.errors import GrammarError

Schema = TypeVar("Schema", bound=BaseModel)
Location = tuple[int | str, ...]

_MISTAKES_SHOWN = 5
_STATEMENT = re.compile(r"""^[ \t]*(?:\[|(?:"[^"\n]*"|'[^'\n]*'|[\w. -])+=)""", re.MULTILINE)
# How many lines inside a string or a list may look like statements before a place is given up.
_FALSE_STARTS = 20
_WORDING = {
    "missing": "this key is missing",
    "extra_forbidden": "there is no such key here",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
    "model_type": "should be a table",
    "dict_type": "should be a table",
}


class MistakeError(ValueError):
    """What a validator raises to blame a key inside its own table."""

    def __init__(self, message: str, *location: int | str) -> None:
        super().__init__(message)
        self.location = location


def parse_toml(schema: type[Schema], source: str, origin: str, context: Any = None) -> Schema:
    try:
        data = tomllib.loads(source)
    except (ValueError, RecursionError) as error:
        raise GrammarError(f"{origin} is not valid TOML: {error}") from error
    try:
        return schema.model_validate(data, context=context)
    except ValidationError as error:
        # A misspelt key is also a missing one, and is the more useful of the two.
        found = sorted(error.errors(), key=lambda mistake: mistake["type"] == "missing")
        lines = [origin + _describe(each, data, source) for each in found[:_MISTAKES_SHOWN]]
        raise GrammarError("\n".join(lines)) from error


def _describe(mistake: Mapping[str, Any], data: dict[str, Any], source: str) -> str:
    """Such as `, line 12, answer[2].most: …`. Lists count from 1."""
    location = mistake["loc"]
    if location[:1] == ("answer",):
        location = location[:2] + location[3:]  # The third is the kind of part.
    location += getattr(mistake.get("ctx", {}).get("error"), "location", ())
    line = _line_of(location[: _depth(data, location)], source)
    key = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in location)[1:]
    place = "".join(f", {each}" for each in (line and f"line {line}", key) if each)
    message = re.sub("^(Value error,|Input) ", "", mistake["msg"])
    return f"{place}: {_WORDING.get(mistake['type'], message)}."


def _depth(data: Any, location: Location) -> int:
    """How many keys of the location exist."""
    for depth, key in enumerate(location):
        try:
            data = data[key]
        except (LookupError, TypeError):
            return depth
    return len(location)


def _line_of(location: Location, source: str) -> int | None:
    """tomllib keeps no positions, so find the first statement after which the key exists."""
    starts = [match.start() for match in _STATEMENT.finditer(source)]
    ends = [*starts[1:], len(source)]

    def exists_after(statement: int) -> bool:
        for end in ends[statement : statement + _FALSE_STARTS]:
            with suppress(tomllib.TOMLDecodeError):
                return _depth(tomllib.loads(source[:end]), location) == len(location)
        raise LookupError

    with suppress(LookupError):
        first = starts[bisect_left(range(len(starts)), True, key=exists_after)]
        return source.count("\n", 0, first) + 1 if location else None
    return None
