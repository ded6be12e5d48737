"""Proofreading: a document's own copy-with-edits automaton, a piece at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fcd_outlines.automata.edits import Copy, EditRules
from fcd_outlines.cache import Arrays, cached, digest, stored
from fcd_outlines.cases import Case, LabelledCase
from fcd_outlines.chinese.script import is_traditional
from fcd_outlines.engines.masked.choosing import AUTO, choose_masked
from fcd_outlines.engines.masked.cloze import Filler
from fcd_outlines.errors import CaseError, InputError
from fcd_outlines.law.statutes import Statute
from fcd_outlines.results import CHECKS, Edit, ProofreadResult, apply_edits
from fcd_outlines.search.problem import Prompt
from fcd_outlines.tasks.methods import MethodName
from fcd_outlines.tasks.once import built_once
from fcd_outlines.tasks.proofreading import fitting
from fcd_outlines.tasks.proofreading.archive import Archive
from fcd_outlines.tasks.proofreading.checks import Checker
from fcd_outlines.tasks.proofreading.dossier import Dossier
from fcd_outlines.tasks.proofreading.grammar import proofreading_grammar
from fcd_outlines.tasks.proofreading.guesses import Guesser
from fcd_outlines.tasks.proofreading.pieces import PieceQuestion
from fcd_outlines.tasks.proofreading.protection import Protection
from fcd_outlines.tasks.proofreading.ranker import Ranker
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.slips import (
    Slips,
    counted_slips,
    paper_rules,
    remembered_slips,
)
from fcd_outlines.tasks.proofreading.terms import glossary_terms
from fcd_outlines.tasks.proofreading.verdicts import as_written, verdicts
from fcd_outlines.tasks.proofreading.weights import Weights
from fcd_outlines.tasks.task import DEFAULT_MODEL, Model, Retrieval, Task, as_case, load_model

# A tokenizer may need four tokens for a character, and the paper's prompt holds four texts.
_CONTEXT_PER_CHARACTER = 16


class Proofreader(Task[ProofreadResult]):
    """Corrects slips of sound, shape and order, and missing or surplus characters.

    `glossary` lists terms that are never edited. `caution`, in nats, is added to the cost of every
    edit: above 0 there are fewer false alarms, below 0 fewer misses. A `bank` of past corrections
    makes the slips in it cheaper. The whole document is also held to its own facts and to the law:
    `skip` turns kinds of check off, and `statutes` adds the user's own.

    `archive` holds the texts of the user's own clean documents, whose wording then counts as usual.
    `masked` is a masked model to ask at doubtful places, or None. With `fit`, the model's say is
    measured on planted slips, once and for about two minutes. By default an earlier fit is used if
    there is one, and with False none is.
    """

    name, field, kind = "proofread", "corrected", "text"

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        *,
        bank: Sequence[LabelledCase] = (),
        glossary: Iterable[str] = (),
        caution: float = 0.0,
        skip: Iterable[str] = (),
        statutes: Iterable[Statute] = (),
        archive: Iterable[str] | Archive = (),
        masked: Model = AUTO,
        fit: bool | None = None,
        method: MethodName = "weighted",
        examples: Retrieval = "bm25",
    ) -> None:
        if not math.isfinite(caution):
            raise InputError("caution is a number of nats, such as -3 or 2")
        if isinstance(glossary, str):
            raise InputError("a glossary is a list of terms")
        self._archive = archive if isinstance(archive, Archive) else Archive(archive)
        self.fits = fit
        model = None if model is None else load_model(model)
        super().__init__(model, bank, method, examples)
        self.checker = Checker(skip=skip, statutes=statutes)
        self.masked: Filler | None = None
        if model is not None and method == "weighted" and "typo" not in self.checker.skip:
            self.masked = choose_masked(model.engine, getattr(masked, "engine", masked))
        self.bank = [case for case in self.bank if case.texts(self.field)]
        self.grammar, self.caution = proofreading_grammar(), caution
        self.glossary = sorted(glossary_terms(glossary))
        self._protection = Protection(self.grammar, self.glossary)
        self._corrections = [(case.text, case.texts(self.field)[0]) for case in self.bank]
        remembered = remembered_slips(self._corrections)
        # Each is built for one script, on first use.
        self._slips = cache(lambda script: Slips(self.grammar, script, caution, remembered))
        known = Counter(shipped().slips) + counted_slips(self._corrections)
        self._guesser = cache(
            lambda script: Guesser(self.grammar.sieve, self._slips(script), known)
        )
        self._rules = cache(self._make_rules)
        self._lead, self._longest_piece = (
            self.grammar.search.lead,
            self.grammar.search.longest_piece,
        )
        if self.decoder is not None:
            fits = self.decoder.context // _CONTEXT_PER_CHARACTER
            self._longest_piece = max(min(self._longest_piece, fits), 8)
            if fits * 2 < len(self._lead):
                self._lead = self._lead.splitlines(keepends=True)[0]

    def automaton(self, case: str | Case) -> Copy:
        text = as_case(case).text
        return Copy(text, self._rules(is_traditional(text)), self._protection.locks(text))

    def prompt(self, case: str | Case) -> Prompt:
        case = as_case(case)
        if self.method.uses_costs:
            # The model is asked only how likely a text is: shown the original, it would copy it.
            return Prompt(self._lead, chat=False)
        example = self._example_for(case)
        solved = (example.case, example.texts(self.field)[0]) if example else None
        return self.grammar.prompt.fill(case, solved)

    @property
    def may_fit(self) -> bool:
        return bool(self.bank or self.fits)

    def _settings(self) -> object:
        return [
            self.grammar.model_dump(),
            self.caution,
            self.glossary,
            self._corrections,
            self.checker.settings,
            self._archive.signature,
            self.masked and self.masked.signature,
            shipped().signature,
            np.round(self.ranker.weights, 4).tolist(),
        ]

    def _make_rules(self, traditional: bool) -> EditRules:
        if self.method.uses_costs:
            rules = EditRules(self._slips(traditional).edits, self.grammar.search.gap)
        else:
            rules = paper_rules(self.grammar, traditional)
        return self._protection.terms.guarding(rules)

    @built_once
    def ranker(self) -> Ranker:
        weighs = self.method.name == "weighted"
        ranker = Ranker(
            self.grammar,
            self._protection.terms,
            self._guesser if self.method.uses_costs else None,
            self.prompt,
            self._longest_piece,
            self._ask,
            not weighs,
            Weights.starting(),
            masked=self.masked,
        )
        if weighs:
            weights = self._weights(ranker) if self.decoder else Weights.without_causal_model()
            ranker = replace(ranker, weights=weights, ask=self._ask if weights.say else None)
        return replace(ranker, caution=self.caution, archive=self._archive)

    def _weights(self, ranker: Ranker) -> Weights:
        if self.fits is False or not self._looks_for_slips:
            return ranker.weights
        # Not its texts, or each document that is added to it would cost another fit.
        archive = self._archive.in_order
        models = [self.require_decoder().signature, self.masked and self.masked.signature]
        key = digest(
            fitting.VERSION, models, shipped().signature, self.grammar.model_dump(), bool(archive)
        )

        def fit() -> Arrays:
            return {"weights": np.array(fitting.fit_on(ranker, self.automaton, archive))}

        found = cached("rankers", key, fit) if self.fits else stored("rankers", key)
        return Weights(*found["weights"]) if found else ranker.weights

    def _question(self, case: Case) -> PieceQuestion:
        # Whoever generates brings a model of their own.
        ranker = replace(self.ranker, weights=Weights.starting())
        question = ranker.whole_question(ranker.document(self.automaton(case)))
        return replace(question, prompt=self.prompt(case))

    @property
    def _looks_for_slips(self) -> bool:
        has_model = self.decoder or self.masked or self.method.needs_model
        return bool(has_model) and "typo" not in self.checker.skip

    def _solve(self, cases: Sequence[Case]) -> list[ProofreadResult | CaseError]:
        if not self._looks_for_slips:
            return [self._checked(case.text, [], []) for case in cases]
        documents = [self.ranker.document(self.automaton(case)) for case in cases]
        self.ranker.investigate(documents)
        return [document.error or self._result(document) for document in documents]

    def _result(self, document: Dossier) -> ProofreadResult:
        whole, suspects = document.whole, document.suspects
        if self.method.uses_costs:
            found = verdicts(self.grammar, whole, suspects, self.ranker.odds(document))
        else:
            found = as_written(self.grammar, whole, suspects)
        return self._checked(whole.text, *found)

    def _checked(self, text: str, edits: list[Edit], doubts: list[Edit]) -> ProofreadResult:
        queries = sorted(doubts + self.checker(text), key=lambda query: (query.start, query.end))
        checked = ["typo"] * self._looks_for_slips + self.checker.kinds(text)
        not_checked = [check for check in CHECKS if check not in checked]
        return ProofreadResult(apply_edits(text, edits), edits, queries, checked, not_checked)
