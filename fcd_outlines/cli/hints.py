"""`--event` and `--charge`: hints for every row that has none of its own."""

from collections.abc import Callable, Sequence

from fcd_outlines.cache import digest
from fcd_outlines.cases import Case
from fcd_outlines.cli.terminal import note
from fcd_outlines.errors import InputError
from fcd_outlines.law.charges import charge_table
from fcd_outlines.results import Result
from fcd_outlines.tasks.articles import ArticlePredictor
from fcd_outlines.tasks.quoting import TriggerFinder
from fcd_outlines.tasks.task import Task


class HintedTask:
    def __init__(self, task: Task, hints: tuple[str, ...]) -> None:
        self._task, self._hints = task, hints
        self.signature = digest(task.signature, hints)

    def __call__(self, cases: Sequence[Case], /) -> Sequence[Result]:
        return self._task([Case(case.text, case.hints or self._hints) for case in cases])


def with_hints(make_task: Callable[[], Task], hints: tuple[str, ...]) -> HintedTask:
    return HintedTask(make_task(), hints)


def check_hints(task: Task, hints: Sequence[str]) -> tuple[str, ...]:
    """A misspelled hint would spoil every row, so it is pointed out before the first."""
    if isinstance(task, ArticlePredictor):
        for name in hints:
            if not charge_table().covered_by(name):
                nearest = charge_table().nearest_name(name)
                raise InputError(f"{name} is not a charge. The nearest is {nearest}.")
    if isinstance(task, TriggerFinder) and hints:
        known = {*task.grammar.answer[0].model_dump()["cues"]}
        for case in task.bank:
            known.update(case.hints, (item.type for item in case.answers[task.field]))
        if unknown := [name for name in hints if name not in known]:
            note(f"neither LEVEN nor the bank has the event type {'; '.join(unknown)}.")
    return tuple(hints)
