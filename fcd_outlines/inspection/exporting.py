"""A case's language as a regular expression or as GBNF, for other engines."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from fcd_outlines.automata.graph import Graph, explore
from fcd_outlines.automata.protocol import AllBut, Automaton, Chars, any_of
from fcd_outlines.automata.regex import ranges, to_regex
from fcd_outlines.cases import Case
from fcd_outlines.errors import GrammarError, InputError
from fcd_outlines.tasks.task import Task

Format = Literal["regex", "gbnf"]

LONGEST_GBNF = 4_000_000
_SURROGATES = (0xD800, 0xDFFF)
_LAST_CODE_POINT = 0x10FFFF


@dataclass(frozen=True)
class Export:
    """`note` says how the language differs from the case's own, if it does. Costs are lost."""

    format: Format
    text: str
    note: str

    def __str__(self) -> str:
        return self.text


def export(task: Task, case: str | Case, format: Format = "gbnf") -> Export:
    if format not in ("regex", "gbnf"):
        raise InputError(f"the format is 'regex' or 'gbnf', not {format!r}")
    automaton, note = task.exportable(case)
    try:
        text = to_anchored_regex(automaton) if format == "regex" else to_gbnf(automaton)
    except GrammarError as error:
        smaller = "export a sentence at a time, or fewer labels"
        if format == "regex":
            smaller = f"use the format gbnf, which writes each part once; {smaller}"
        raise GrammarError(
            f"too large to export: {error}. You can {smaller}; or let the model write freely, "
            "and check its answer with `fcd grammar check`."
        ) from error
    return Export(format, text, note)


def to_anchored_regex(automaton: Automaton) -> str:
    """Without the `$`, Outlines drops an answer that extends another."""
    return f"(?:{to_regex(automaton)})$"


def to_gbnf(automaton: Automaton) -> str:
    """A rule for each state where paths part or meet, and one for each set of characters."""
    graph = explore(automaton)
    chained = _chained_states(graph)
    classes: dict[Chars, str] = {}

    def alternative(chars: Chars, target: int) -> str:
        symbols, literal = [], ""
        while True:
            if len(chars) > 1:
                symbols += [f'"{literal}"'] * bool(literal)
                symbols.append(classes.setdefault(chars, f"c{len(classes)}"))
                literal = ""
            elif chars:
                literal += _escape(ord(any_of(chars)), '"\\')
            if target not in chained:
                break
            ((chars, target, _, _),) = graph.arcs[target]
        symbols += [f'"{literal}"'] * bool(literal) + [_name(target)] * bool(graph.arcs[target])
        return " ".join(symbols) or '""'

    rules = []
    for state, arcs in enumerate(graph.arcs):
        if state == 0 or (arcs and state not in chained):
            written = [alternative(chars, target) for chars, target, _, _ in arcs]
            written += ['""'] * (state in graph.finals)
            rules.append(f"{_name(state)} ::= {' | '.join(dict.fromkeys(written))}\n")
    text = "".join([*rules, *(f"{name} ::= {_class(chars)}\n" for chars, name in classes.items())])
    if len(text) > LONGEST_GBNF:
        raise GrammarError(f"as GBNF this language takes more than {LONGEST_GBNF:,} characters")
    return text


def _chained_states(graph: Graph) -> set[int]:
    """Those with one way in and one way out, which need no rule."""
    ways_in = Counter(target for arcs in graph.arcs for _, target, _, _ in arcs)
    single = {n for n, arcs in enumerate(graph.arcs) if len(arcs) == 1 and ways_in[n] == 1}
    return single - graph.finals - {0}


def _name(state: int) -> str:
    return f"s{state}" if state else "root"


def _class(chars: Chars) -> str:
    """Never negated: XGrammar misreads a negated class that lists characters beyond ASCII."""
    listed = chars.excluded if isinstance(chars, AllBut) else chars
    runs = [(ord(first), ord(last)) for first, last in ranges(listed)]
    if isinstance(chars, AllBut):
        gaps = sorted([*runs, _SURROGATES])
        firsts, lasts = [0, *(last + 1 for _, last in gaps)], [first - 1 for first, _ in gaps]
        runs = [(a, b) for a, b in zip(firsts, [*lasts, _LAST_CODE_POINT], strict=True) if a <= b]
    members = ("-".join(_escape(n, "[]^-\\") for n in dict.fromkeys(run)) for run in runs)
    return f"[{''.join(members)}]"


def _escape(code: int, special: str) -> str:
    if chr(code).isprintable() and chr(code) not in special:
        return chr(code)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
