"""Finding the text that proofreading must leave alone."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fcd_outlines.automata.edits import Lock
from fcd_outlines.chinese.script import is_only_traditional
from fcd_outlines.chinese.words import named_entities


class Protection(NamedTuple):
    """What `pattern` matches is locked; where it has groups, only they are."""

    pattern: re.Pattern[str]
    reason: str
    sealed: bool = False


def pattern_locks(text: str, protections: Iterable[Protection]) -> list[Lock]:
    return [
        Lock(*match.span(group), reason, sealed)
        for pattern, reason, sealed in protections
        for match in pattern.finditer(text)
        for group in range(min(pattern.groups, 1), pattern.groups + 1)
        if match[group]
    ]


def name_locks(texts: Sequence[str], reasons: Mapping[str, str]) -> list[list[Lock]]:
    """For each text, spaCy's entities of the types that `reasons` lists."""
    if not reasons:
        return [[] for _ in texts]
    return [
        [Lock(start, end, reasons[tag], sealed=True) for start, end, tag in names if tag in reasons]
        for names in named_entities(texts)
    ]


def script_locks(text: str, reason: str) -> list[Lock]:
    """A model would take a traditional character for a slip, and simplify it."""
    return [Lock(at, at + 1, reason) for at, char in enumerate(text) if is_only_traditional(char)]


class Glossary:
    """The user's protected terms. Finding them costs the same however many there are."""

    def __init__(self, terms: Iterable[str], reason: str) -> None:
        self.terms, self._reason = frozenset(filter(None, map(str.strip, terms))), reason
        self._lengths: dict[str, set[int]] = {}
        for term in self.terms:
            self._lengths.setdefault(term[0], set()).add(len(term))

    def locks(self, text: str) -> list[Lock]:
        return [
            Lock(start, start + length, self._reason)
            for start, char in enumerate(text)
            for length in self._lengths.get(char, ())
            if start + length <= len(text) and text[start : start + length] in self.terms
        ]
