"""What a masked model is asked about an edit, and its answers as figures and as further edits."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from fcd_outlines.chinese.script import is_han
from fcd_outlines.decoding.pacing import in_batches
from fcd_outlines.engines.masked.cloze import Cloze, Filler, Filling
from fcd_outlines.tasks.proofreading.dossier import Dossier, Extent
from fcd_outlines.tasks.proofreading.guesses import Rewording
from fcd_outlines.tasks.proofreading.weights import Suspect

# The model reads this many characters on either side.
_CONTEXT = 24
_AT_ONCE, _IN_A_TURN = 1024, 64
_LEAST_DOUBT, _UNLIKELY = 1e-5, (-5.0, -12.0)
_LEAST_TO_PROPOSE = math.log(0.05)


def consult(
    masked: Filler,
    documents: Sequence[Dossier],
    suspects: Sequence[Sequence[Suspect]],
    spans: Sequence[Sequence[Extent]],
) -> None:
    """Give the suspects the model's word. What it would write there or at the spans is proposed."""

    def questions() -> Iterator[Cloze]:
        for document, own, places in zip(documents, suspects, spans, strict=True):
            text = document.whole.text
            for start, end, after, *_ in (each.guess for each in own):
                yield from (_cloze(text, start, end, middle) for middle in (text[start:end], after))
            # In a gap any character will do: only the model's own choice is read.
            yield from (_cloze(text, start, end, text[start:end] or "的") for start, end in places)

    answers = in_batches(masked.fill, questions(), _AT_ONCE, _IN_A_TURN)
    for document, own, places in zip(documents, suspects, spans, strict=True):
        text, proposed = document.whole.text, document.proposed
        for suspect in own:
            (start, end), (old, new) = suspect.guess[:2], islice(answers, 2)
            suspect.masked = [*_figures(old), *_figures(new)]
            proposed.update(_proposals(text, start, end, old if start < end else new))
        for start, end in places:
            proposed.update(_proposals(text, start, end, next(answers)))


def _cloze(text: str, start: int, end: int, middle: str) -> Cloze:
    left = text[max(start - _CONTEXT, 0) : start].rpartition("\n")[2]
    return Cloze(left, middle, text[end : end + _CONTEXT].partition("\n")[0])


def _figures(filling: Filling) -> list[float]:
    """A model copies nearly all that it sees, so its doubts there count by their magnitude."""
    own, best = sum(filling.middle), sum(choices[0][1] for choices in filling.best)
    doubt = math.log1p(-min(sum(filling.beside), 0) / _LEAST_DOUBT)
    return [doubt, best, own, *(max(own, floor) for floor in _UNLIKELY)]


def _proposals(text: str, start: int, end: int, filling: Filling) -> Iterator[Rewording]:
    likely = [
        [char for char, own in choices if own >= _LEAST_TO_PROPOSE and len(char) == 1]
        for choices in filling.best
    ]
    for at, chars in enumerate(likely, start):
        for char in filter(is_han, chars):
            if start == end or char != text[at]:
                yield at, min(at + 1, end), char
