"""The one search over weighted automata.

It takes the cheapest path as a draft and has the model read it in one pass. Detours from the
draft are then scored together, as branches of the draft's token tree, and those whose evidence
beats their cost are taken.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from fcd_outlines.errors import NAN_LOGITS, CaseError
from fcd_outlines.index.vocabulary import Vocabulary
from fcd_outlines.search.draft import Detour, Draft, Outcome
from fcd_outlines.search.problem import Problem
from fcd_outlines.search.reading import Reading, Trial
from fcd_outlines.search.scoring import Forest
from fcd_outlines.search.suggestions import suggest_detours

# When pruning: how many tokens of each trial are scored by the end of a round, and how many
# trials go into that round for each token of the draft. The first token needs no new node.
_ROUNDS = ((1, math.inf), (2, 1.0), (3, 0.3), (math.inf, 0.12))
_FEWEST_TRIALS = 6


def prepare(problem: Problem, draft: Draft, vocabulary: Vocabulary) -> Reading | None:
    """The draft with its cheap detours on trial; None if the model could change nothing."""
    if not problem.weight or not draft.text + problem.ending:
        return None
    reading, effort = Reading(problem, draft, vocabulary), problem.effort
    cheap = draft.distinct_detours(effort.cheap, problem.weight * problem.most_evidence)
    for detour in (*cheap, *(problem.proposed or ())):
        reading.consider(detour)
    return reading if reading.trials or effort.suggested or problem.proposed is not None else None


def search(
    forest: Forest, readings: Sequence[Reading], free_nodes: int = 0, rereads: bool = False
) -> list[Outcome | CaseError]:
    """`free_nodes` and `rereads` are the engine's. They change the passes, not what is found."""
    for reading, tree in zip(readings, forest.trees, strict=True):
        reading.plant(tree)
    first = [trial for reading in readings for trial in reading.trials.values()]
    all_free = sum(trial.unscored for trial in first) <= free_nodes
    for trial in first:
        if all_free or not trial.reading.problem.effort.prune:
            _places(trial, math.inf)  # So that one pass reads draft and detours together.
    places = [(reading.tree, node) for reading in readings for node in reading.nodes]
    log_probs = iter(forest.log_probs(places, [t for each in readings for t in each.tokens]))
    for reading in readings:
        reading.surprise = [-log_prob for log_prob in islice(log_probs, len(reading.tokens))]
    suggest_detours(forest, readings)

    running = [list(reading.trials.values()) for reading in readings]
    for depth, trials_per_token in _ROUNDS:
        running = [_survivors(trials, trials_per_token) for trials in running]
        survivors = [trial for trials in running for trial in trials]
        if sum(trial.unscored for trial in survivors) <= free_nodes or (rereads and depth > 1):
            for trial in survivors:
                _places(trial, math.inf)  # So that later rounds need no pass of their own.
        _score(forest, survivors, depth)
    outcomes = [_decide(reading) for reading in readings]
    for reading in readings:
        reading.release()
    return outcomes


def _survivors(trials: list[Trial], trials_per_token: float) -> list[Trial]:
    if not trials or not trials[0].reading.problem.effort.prune or trials_per_token == math.inf:
        return trials
    room = max(int(trials_per_token * len(trials[0].reading.tokens)), _FEWEST_TRIALS)
    hopeful = [(gain, trial) for trial in trials if (gain := trial.gain()) > 0]
    return [trial for _, trial in sorted(hopeful, key=lambda pair: -pair[0])[:room]]


def _places(trial: Trial, depth: float) -> list[int]:
    """The nodes that predict the trial's unscored tokens, up to token number `depth`."""
    reading = trial.reading
    tokens = trial.tokens[: int(min(depth, len(trial.tokens)))]
    path = reading.tree.add(reading.nodes[trial.replaced.start], tokens[:-1])
    return path[len(trial.log_probs) : len(tokens)]


def _score(forest: Forest, trials: list[Trial], depth: float) -> None:
    places, tokens, owners = [], list[int](), []
    for trial in trials:
        nodes = _places(trial, depth if trial.reading.problem.effort.prune else math.inf)
        places += [(trial.reading.tree, node) for node in nodes]
        tokens += trial.tokens[len(trial.log_probs) :][: len(nodes)]
        owners += [trial] * len(nodes)
    for trial, log_prob in zip(owners, forest.log_probs(places, tokens), strict=True):
        trial.log_probs.append(log_prob)


def _decide(reading: Reading) -> Outcome | CaseError:
    scored = [trial.scored() for trial in reading.trials.values() if not trial.unscored]
    if any(map(math.isnan, [*reading.surprise, *(detour.gain for detour in scored)])):
        return CaseError(NAN_LOGITS)
    scored.sort(key=lambda detour: -detour.gain)
    taken: list[Detour] = []
    for detour in scored:
        if detour.gain > 0 and not any(map(detour.competes_with, taken)):
            taken.append(detour)
    return replace(reading.draft.outcome(taken, scored), surprise=reading.surprise_by_character())
