"""A case's automaton as a picture."""

import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import groupby

import graphviz

from fcd_outlines.automata.edits import Change
from fcd_outlines.cases import Case
from fcd_outlines.chinese.words import is_chinese
from fcd_outlines.errors import InputError
from fcd_outlines.inspection.sketch import Chain, Sketch, sketch
from fcd_outlines.inspection.survey import summarise, visible
from fcd_outlines.tasks.task import Task, as_case

MOST_SHOWN = 30
_FONT = "Noto Sans CJK SC,PingFang SC,Microsoft YaHei,sans-serif"
_INK, _FAINT = "#1f2328", "#626a73"
_FILLS = {"plain": "#ffffff", "pick": "#dcf5e2", "edit": "#fff1c2", "lock": "#e4e7eb"}
_LONGEST_TEXT = 60
_LINE = {True: 20, False: 44}
_NODES_IN_A_ROW = 3

_CHINESE = {
    "{} more": "其余 {} 项",
    "locked: {}": "锁定：{}",
    "Numbers are costs in nats.": "数字是代价（nat）。",
    "{} other choices are not drawn.": "另有 {} 种选择未画出。",
    "No option is used twice.": "每一项最多用一次。",
    "sound": "音近",
    "shape": "形近",
    "substitution": "替换",
    "insertion": "插入",
    "deletion": "删除",
    "reordering": "换序",
    "remembered": "曾经改过",
}


@dataclass(frozen=True)
class Drawing:
    """`source` is in Graphviz's language. Only `svg` needs the program `dot`."""

    source: str

    @cached_property
    def svg(self) -> str:
        try:
            return graphviz.Source(self.source).pipe(format="svg", encoding="utf-8", quiet=True)
        except graphviz.ExecutableNotFound as error:
            raise InputError(
                "drawing needs Graphviz's program `dot`. Install it (apt install graphviz, brew "
                "install graphviz), or ask for the Graphviz source with --format dot."
            ) from error

    def _repr_svg_(self) -> str:
        return self.svg


def draw(task: Task, case: str | Case, *, top: int = 5) -> Drawing:
    """The `top` likeliest picks of each field, or that many edits, are drawn; the rest counted."""
    if not 1 <= top <= MOST_SHOWN:
        raise InputError(f"a picture shows 1 to {MOST_SHOWN} alternatives, not {top}")
    case = as_case(case)
    return Drawing(_Pen(case.text, is_chinese(case.text)).source(sketch(task.automaton(case), top)))


@dataclass(frozen=True)
class _Pen:
    text: str
    chinese: bool

    def source(self, sketched: Sketch) -> str:
        nodes = list(sketched.hidden_at)
        graph = graphviz.Digraph(
            "automaton",
            graph_attr={
                "rankdir": "LR" if len(nodes) <= _NODES_IN_A_ROW else "TB",
                "label": self._caption(sketched),
                "ranksep": "0.18",
                "nodesep": "0.3",
                "pad": "0.2",
                **{"fontname": _FONT, "fontsize": "11", "fontcolor": _FAINT},
            },
            node_attr={"fontname": _FONT, "fontsize": "14", "color": _INK, "label": ""},
            edge_attr={"fontname": _FONT, "fontsize": "11", "color": _FAINT, "arrowsize": "0.6"},
        )
        for number in range(len(nodes)):
            shape = "doublecircle" if number in sketched.finals else "circle"
            fill = "white" if number else _INK
            graph.node(f"s{number}", shape=shape, width="0.14", style="filled", fillcolor=fill)
        if any(chain.target is None for chain in sketched.chains):
            graph.node("rest", "…", shape="plain")
        parallel: dict[tuple[int, int | None, str], list[Chain]] = defaultdict(list)
        for chain in sketched.chains:
            parallel[chain.source, chain.target, _role(chain)].append(chain)
        for number, ((source, target, role), chains) in enumerate(parallel.items()):
            tail, head = f"s{source}", "rest" if target is None else f"s{target}"
            if role == "silent":
                cost = min(chain.cost for chain in chains)
                graph.edge(tail, head, _cost(cost) and f" {_cost(cost)}", style="dashed")
                continue
            box = self._box(chains, role, nodes[source] if role == "pick" else 0)
            nodes[source] *= role != "pick"  # Said once.
            graph.node(f"t{number}", box, shape="plain")
            weight = "1" if role == "edit" else "4"
            graph.edge(tail, f"t{number}", arrowhead="none", weight=weight)
            graph.edge(f"t{number}", head, weight=weight)
        return str(graph.source)

    def _box(self, chains: list[Chain], role: str, hidden: int) -> str:
        rows = [(self._text(chain), self._remark(chain)) for chain in chains]
        if hidden:
            rows.append((_faint(self._say("{} more", f"{hidden:,}")), ""))
        cells = "".join(
            f'<tr><td align="left" balign="left">{text}</td>'
            + (f'<td align="right">{_faint(remark)}</td>' if remark else "")
            + "</tr>"
            for text, remark in rows
        )
        return (
            f'<<table border="1" cellborder="0" cellspacing="0" cellpadding="4" style="rounded" '
            f'color="{_FAINT}" bgcolor="{_FILLS[role]}">{cells}</table>>'
        )

    def _text(self, chain: Chain) -> str:
        pieces = []
        for chars, same in groupby(chain.chars):
            times = len(list(same))
            many = times > 1 and len(chars) > 1
            pieces.append(f"{summarise(chars)}×{times}" if many else summarise(chars) * times)
        text = visible("".join(pieces), _LONGEST_TEXT) or "∅"
        # A space at either end could not be seen.
        text = re.sub("^ +| +$", lambda spaces: "␣" * len(spaces[0]), text)
        return "<br/>".join(map(_escaped, textwrap.wrap(text, _LINE[self.chinese]) or ["␣"]))

    def _remark(self, chain: Chain) -> str:
        if chain.lock:
            return self._say("locked: {}", chain.lock)
        if not isinstance(mark := chain.mark, Change):
            return _cost(chain.cost)
        removed = f"“{self.text[mark.start : mark.end]}”" * (mark.kind == "deletion")
        return f"{self._say(mark.kind)}{removed} {_cost(chain.cost)}".strip()

    def _caption(self, sketched: Sketch) -> str:
        sentences = {
            "Numbers are costs in nats.": any(_cost(chain.cost) for chain in sketched.chains),
            "No option is used twice.": sketched.merged,
            "{} other choices are not drawn.": sketched.hidden,
        }
        said = [self._say(each, f"{sketched.hidden:,}") for each in sentences if sentences[each]]
        return "".join(f"\\n{sentence}" for sentence in said)

    def _say(self, english: str, value: str = "") -> str:
        return (_CHINESE.get(english, english) if self.chinese else english).format(value)


def _role(chain: Chain) -> str:
    if chain.mark is not None:
        return "edit" if isinstance(chain.mark, Change) else "pick"
    return "lock" if chain.lock else "plain" if chain.chars else "silent"


def _cost(cost: float) -> str:
    return f"{cost:.1f}" if cost >= 0.05 else ""


def _faint(text: str) -> str:
    return f'<font point-size="11" color="{_FAINT}">{_escaped(text)}</font>'


def _escaped(text: str) -> str:
    """Graphviz reads `\\N` and the like even inside an HTML label."""
    return escape(text).replace("\\", "\\\\")
