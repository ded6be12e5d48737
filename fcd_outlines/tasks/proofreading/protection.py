"""Finding, in a whole document, the text that proofreading must leave alone."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from fcd_outlines.automata.edits import Lock
from fcd_outlines.chinese.dictionary import NO_WORD, dictionary
from fcd_outlines.chinese.names import Name, names
from fcd_outlines.chinese.script import HAN, is_only_traditional
from fcd_outlines.chinese.sentences import quotations
from fcd_outlines.chinese.wording import legal_wording
from fcd_outlines.tasks.proofreading.grammar import ProofreadingGrammar
from fcd_outlines.tasks.proofreading.terms import Terms

_PAIR = re.compile(f"(?=({HAN}{{2}}))")
# Up to this length, what stands in quotation marks is a name, such as a trademark.
_LONGEST_QUOTED_NAME = 8


class Protection:
    def __init__(self, grammar: ProofreadingGrammar, glossary: Iterable[str]) -> None:
        self._reasons = grammar.reasons
        self._patterns = [(grammar.compiled(each.pattern), each) for each in grammar.protected]
        self.terms = Terms(
            dict.fromkeys(grammar.terms.split(), self._reasons.meaning)
            | dict.fromkeys(glossary, self._reasons.glossary)
        )

    def locks(self, text: str) -> list[Lock]:
        """Where locks overlap, the first gives the reason."""
        quoted = list(quotations(text))
        return [
            *self.terms.locks(text),
            *(
                Lock(*match.span(), spec.reason, spec.sealed)
                for pattern, spec in self._patterns
                for match in pattern.finditer(text)
            ),
            *(Lock(start, end, self._reasons.quotation) for start, end in quoted),
            *self._name_locks(text, quoted),
            # A model would take a traditional character for a slip, and simplify it.
            *(
                Lock(at, at + 1, self._reasons.script)
                for at, char in enumerate(text)
                if is_only_traditional(char)
            ),
        ]

    def _name_locks(self, text: str, quoted: list[tuple[int, int]]) -> list[Lock]:
        """A name is also locked where it recurs with nothing around it to show that it is one."""
        found, reasons = names(text), self._reasons.names
        found += [Name(s, e, "alias") for s, e in quoted if e - s <= _LONGEST_QUOTED_NAME + 2]
        pair_uses = legal_wording().counts(text, 2)[1]
        recurring = {
            words: reasons[name.kind]
            for name in found
            for words in _telling_parts(text, name, pair_uses)
        }
        locks = [Lock(n.start, n.end, reasons[n.kind], n.kind == "person") for n in found]
        return locks + Terms(recurring).locks(text, sealed=True)


def _telling_parts(text: str, name: Name, pair_uses: np.ndarray) -> Iterator[str]:
    """What stands for a name elsewhere: 青禾远达建材有限公司 is later just 远达."""
    if name.introduced:
        yield text[name.start : name.end]
    for pair in _PAIR.finditer(text, name.start, name.end):
        if not pair_uses[pair.start() + 1] and dictionary().tier(pair[1]) == NO_WORD:
            yield pair[1]
