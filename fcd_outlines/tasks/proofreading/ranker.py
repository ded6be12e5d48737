"""Gathering all the evidence on a batch of documents: counts, then the causal and masked models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from fcd_outlines.automata.edits import Copy
from fcd_outlines.chinese.wording import counted
from fcd_outlines.engines.masked.cloze import Filler
from fcd_outlines.errors import CaseError
from fcd_outlines.priors.log_linear import logit
from fcd_outlines.search.problem import Prompt
from fcd_outlines.tasks.proofreading import clozes, leads
from fcd_outlines.tasks.proofreading.archive import Archive
from fcd_outlines.tasks.proofreading.dossier import Dossier, Extent, Passage
from fcd_outlines.tasks.proofreading.grammar import ProofreadingGrammar
from fcd_outlines.tasks.proofreading.guesses import Guess, Guesser, Lead
from fcd_outlines.tasks.proofreading.pieces import Findings, PieceQuestion
from fcd_outlines.tasks.proofreading.sheet import Piece
from fcd_outlines.tasks.proofreading.terms import Terms
from fcd_outlines.tasks.proofreading.verdicts import contests, rarity, swaps_terms
from fcd_outlines.tasks.proofreading.weights import Suspect, Weights

_PIECES_ON_A_SHEET = 24

Ask = Callable[[Iterator[PieceQuestion]], Iterator[Findings | CaseError]]


@dataclass(frozen=True)
class Ranker:
    grammar: ProofreadingGrammar
    terms: Terms
    #: For simplified text, and for traditional; None where the method takes no guesses.
    guesser: Callable[[bool], Guesser] | None
    prompt: Callable[[str], Prompt]
    longest_piece: int
    #: Has the causal model answer; None where it has no say.
    ask: Ask | None
    #: The method itself chooses among the suspects, as those do that write token by token.
    decides: bool
    weights: Weights
    caution: float = 0.0
    archive: Archive | None = None
    masked: Filler | None = None

    def document(self, whole: Copy) -> Dossier:
        text, archive = whole.text, self.archive
        # Counted twice, its slips would pass for the writer's habits.
        own = [] if archive and text in archive else [counted([text])]
        return Dossier(whole, own + ([archive.counts] if archive else []), self.longest_piece)

    def investigate(self, documents: Sequence[Dossier]) -> None:
        """Fill in each document's suspects, or its error."""
        self._read(documents, [*map(self._first_reading, documents, self.guessed(documents))])
        if not self.decides:
            self._look_again([each for each in documents if not each.error])

    def odds(self, document: Dossier) -> np.ndarray:
        """The log-odds of each suspect, in this document and with the user's caution."""
        suspects, spec = document.suspects, self.grammar.ranker
        odds = self.weights.odds(suspects) - [*map(self._handicap, suspects)]
        return odds - rarity(spec, document.whole, suspects, odds)

    def whole_question(self, document: Dossier) -> PieceQuestion:
        """With no queries among its detours, so that whatever is written is an answer."""
        whole, (guesses,) = document.whole, self.guessed([document])
        edits = [
            guess
            for guess in guesses
            if not self._reason_against(whole, guess) and not swaps_terms(whole.text, guess)
        ]
        passage = Passage(0, len(whole.text), edits)
        return replace(self, decides=True)._question(document, passage, whole)

    def guessed(
        self, documents: Sequence[Dossier], where: Sequence[Mapping[Extent, Lead | None]] = ()
    ) -> list[list[Guess]]:
        """What the counts find in each document: in all its pieces, or `where` leads point."""
        where = where or [dict.fromkeys(each.pieces) for each in documents]
        found: list[list[Guess]] = [[] for _ in documents]
        if not self.guesser:
            return found
        for script in {each.traditional for each in documents}:
            waiting = (
                (number, extent[0], Piece(copy, document.own), own[extent])
                for number, (document, own) in enumerate(zip(documents, where, strict=True))
                if document.traditional == script
                for extent, copy in zip(own, document.cut(own), strict=True)
            )
            while sheet := [*islice(waiting, _PIECES_ON_A_SHEET)]:
                numbers, starts, pieces, hints = zip(*sheet, strict=True)
                guesses = self.guesser(script).guesses(pieces, hints)
                for number, start, each in zip(numbers, starts, guesses, strict=True):
                    found[number] += [guess.moved(start) for guess in each]
        return found

    def _first_reading(self, document: Dossier, guesses: Sequence[Guess]) -> list[Passage]:
        """A long text with few slips is skimmed: read only where the model could decide."""
        spec, whole, weights = self.grammar.ranker, document.whole, self.weights
        suspects = [Suspect(guess, whole.locked(*guess[:2])) for guess in guesses]
        document.rarity = rarity(spec, whole, suspects, np.array([g.odds for g in guesses]))
        thorough = self.caution < 0 or document.traditional or not (self.guesser and self.ask)
        if thorough or document.rarity < spec.skimmed_from:
            return document.in_full(guesses)
        odds = weights.odds(suspects) - [*map(self._handicap, suspects)] - document.rarity
        odds += weights.say * spec.hoped_evidence - logit(np.array(spec.least_for_a_query))
        hopeful = [rivals for rivals in contests(suspects, odds) if odds[rivals[0]] > 0]
        return document.around(guesses[number] for rivals in hopeful for number in rivals)

    def _look_again(self, documents: Sequence[Dossier]) -> None:
        """Follow up what still surprises the causal model, and what the masked one would write."""
        odds = [*map(self.odds, documents)]
        hopes = [*map(partial(leads.hopes, self.grammar, self.weights.say), documents, odds)]
        if self.masked:
            doubtful = [*map(self._doubtful, documents, odds)]
            clozes.consult(self.masked, documents, doubtful, [*map(leads.peaks, hopes)])
        guessed = self.guessed(documents, [*map(leads.by_piece, documents, hopes)])
        known = [len(each.suspects) for each in documents]
        self._read(documents, [*map(leads.untried, documents, guessed)])
        grown = [each for each, old in zip(documents, known, strict=True) if each.suspects[old:]]
        if self.masked:
            doubtful = [self._doubtful(each, self.odds(each)) for each in grown]
            clozes.consult(self.masked, grown, doubtful, [()] * len(grown))

    def _doubtful(self, document: Dossier, odds: np.ndarray) -> list[Suspect]:
        """The suspects whose fate a masked model might change, if it has not been asked."""
        spec, suspects = self.grammar.ranker, document.suspects
        (least, most), doubtful = spec.masked_between, []
        for rivals in contests(suspects, odds):
            lead = odds[rivals[0]] - np.logaddexp.reduce(odds[rivals[1:]], initial=0.0)
            if lead < most and not suspects[rivals[0]].reason:
                floor = least + max(odds[rivals[0]], 0)
                doubtful += [suspects[n] for n in rivals[: spec.masked_rivals] if odds[n] > floor]
        return [each for each in doubtful if each.masked is None]

    def _read(self, documents: Sequence[Dossier], passages: Sequence[Sequence[Passage]]) -> None:
        questions = (
            self._question(document, passage, copy)
            for document, own in zip(documents, passages, strict=True)
            for passage, copy in zip(own, document.cut(each[:2] for each in own), strict=True)
        )
        unread = (Findings([*question.suspects]) for question in questions)
        answers = self.ask(questions) if self.ask else unread
        for document, own in zip(documents, passages, strict=True):
            for passage, answer in zip(own, islice(answers, len(own)), strict=True):
                if isinstance(answer, CaseError):
                    document.error = document.error or answer
                else:
                    document.note(passage, *answer)

    def _question(self, document: Dossier, passage: Passage, copy: Copy) -> PieceQuestion:
        spec, prompt, whole = self.grammar.search, self.prompt(copy.text), document.whole
        suspects = [Suspect(each, self._reason_against(whole, each)) for each in passage.guesses]
        support = self.weights.odds(suspects) - [*map(self._handicap, suspects)]
        backed = [guess[:3] in document.proposed for guess in passage.guesses]
        support += self.grammar.sieve.proposed * np.array(backed)
        support += 0.0 if self.decides else spec.slack - document.rarity
        facts = self.weights, suspects, support.tolist(), self.decides
        return PieceQuestion(copy, passage.start, prompt, spec, *facts)

    def _handicap(self, suspect: Suspect) -> float:
        spec = self.grammar.ranker
        return spec.caution * self.caution + spec.query * bool(suspect.reason)

    def _reason_against(self, copy: Copy, guess: Guess) -> str:
        start, end, after = guess[:3]
        unwritten = after and guess.kind != "reordering" and after[0] in self.grammar.unwritten
        return (
            copy.locked(start, end)
            or (self.grammar.reasons.meaning if unwritten else "")
            or self.terms.made(copy.text, start, end, after)
        )
