"""A task over a file or a text: what is read, where the rows go, and the summary."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcd_outlines.cli.factory import TaskFactory
from fcd_outlines.cli.loading import kept_for_good
from fcd_outlines.cli.options import Column, Output, Overwrite, Text, option
from fcd_outlines.cli.terminal import INTERRUPTED, SOME_FAILED, counted, note, progress_bar, say
from fcd_outlines.errors import InputError
from fcd_outlines.formats.coverage import Coverage, coverage
from fcd_outlines.results import Row

if TYPE_CHECKING:
    from fcd_outlines.formats.records import Record
    from fcd_outlines.runs.ray_session import RayOptions
    from fcd_outlines.runs.redlines import Redlines
    from fcd_outlines.runs.run import Summary
    from fcd_outlines.runs.worker import Answerer

_CHUNK = 64
# A reader who is waiting would rather see a few results soon.
_CHUNK_FOR_A_READER = 16
_FAILURES_SHOWN = 5

_ray_option = partial(option, panel="Many machines")


@dataclass(frozen=True)
class RunOptions:
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="INPUT",
            help="JSON Lines, CSV, XLSX, Word, PDF, HTML or text; a folder; or - for a pipe.",
        ),
    ] = None
    text: Text = None
    column: Column = None
    output: Output = None
    overwrite: Overwrite = False
    show: Annotated[
        bool, option("--show", help="Print readable results also into a pipe, or beside -o.")
    ] = False
    ray: Annotated[bool, _ray_option("--ray", help="Run on Ray, by default a local one.")] = False
    ray_address: Annotated[
        str | None, _ray_option(metavar="HOST:PORT", help="Join this cluster. Implies --ray.")
    ] = None
    ray_actors: Annotated[
        int | None,
        _ray_option(
            metavar="N", help="By default one per GPU or group of CPUs. They may share a GPU."
        ),
    ] = None
    ray_cpus: Annotated[
        int | None, _ray_option(metavar="N", help="CPUs for each actor; 4 by default.")
    ] = None

    def run(self, factory: TaskFactory, hints: Sequence[str] | None = None) -> None:
        """`hints` serve the rows that have none of their own."""
        with kept_for_good():
            from fcd_outlines.cli.hints import HintedTask, check_hints
            from fcd_outlines.runs.run import run

            source, ray, unloaded = self._source(), self._ray(), factory.check()
        given = check_hints(unloaded, hints or ())
        make_task = partial(HintedTask, factory, given) if given else factory
        readable = self.show or (self.output is None and sys.stdout.isatty())
        printer = _Printer(unloaded.name, readable, self.output)
        chunk = _CHUNK_FOR_A_READER if readable and self.output is None else _CHUNK

        def make_task_here() -> "Answerer":
            task = make_task()
            printer.bar.start()  # Not before: a download draws its own bar.
            return task

        redlines = self._redlines(unloaded.name)
        try:
            if ray:
                printer.bar.start()
            summary = run(
                make_task if ray else make_task_here,
                source,
                redlines or self.output,
                name=unloaded.name,
                column=self.column,
                hints=factory.hints,
                other_inputs=factory.files,
                overwrite=self.overwrite,
                ray=ray,
                chunk_size=max(chunk, factory.settings.batch_size or 0),
                on_total=printer.expect,
                on_result=printer.add,
            )
        except KeyboardInterrupt:
            if self.output is None:
                raise
            say("Interrupted. Finished rows are kept: run the same command to carry on.")
            raise typer.Exit(INTERRUPTED) from None
        finally:
            printer.bar.stop()
        printer.state_coverage()
        refusals = redlines.refusals if redlines else []
        for refusal in refusals:
            say(refusal, "No redline: ", "bold red")
        say(printer.summarise(summary, redlines))
        if summary.failed or refusals:
            raise typer.Exit(SOME_FAILED)

    def _redlines(self, task: str) -> "Redlines | None":
        from fcd_outlines.runs.redlines import Redlines, names_a_folder

        if task != "proofread" or self.source is None or self.output is None:
            return None
        wanted = Path(self.source).is_dir() and names_a_folder(self.output)
        return Redlines(Path(self.source), self.output, self.overwrite) if wanted else None

    def _source(self) -> "str | list[Record]":
        from fcd_outlines.formats.records import Record

        if self.source is None and self.text is not None:
            return [Record(1, self.text)]
        if self.source is None or self.text is not None:
            raise InputError("Give either a file (- for standard input) or --text.")
        # Unlike Path's, this never raises for a name that is too long, such as a whole case.
        if self.source != "-" and not os.path.exists(self.source):  # noqa: PTH110
            raise InputError(f"There is no file {self.source[:200]}. For a text, use --text.")
        return self.source

    def _ray(self) -> "RayOptions | None":
        from fcd_outlines.runs.ray_session import RayOptions

        named: dict[str, Any] = {
            "address": self.ray_address,
            "actors": self.ray_actors,
            "cpus_per_actor": self.ray_cpus,
        }
        given = {name: value for name, value in named.items() if value is not None}
        return RayOptions(**given) if self.ray or given else None


class _Printer:
    def __init__(self, name: str, readable: bool, output: Path | None) -> None:
        self._readable, self._output = readable, output
        self._counts: Counter[str] = Counter()
        self._coverages: Counter[Coverage | None] = Counter()
        self.bar = progress_bar()
        self._line = self.bar.add_task(name, total=None)

    def expect(self, total: int) -> None:
        self.bar.update(self._line, total=total)

    def add(self, record: "Record", row: Row) -> None:
        from fcd_outlines.cli.showing import show
        from fcd_outlines.formats.output import json_line

        self._counts.update(rows=1, failed="error" in row, unsure=bool(row.get("unsure")))
        if "corrected" in row:
            self._counts.update(edit=len(row.get("edits", ())), query=len(row.get("queries", ())))
        if "edits" in row:
            self._coverages[coverage(row)] += 1
        self.bar.advance(self._line)
        if self._readable:
            self.bar.stop()
            show(record, row)
            self.bar.start()
            return
        if self._output is None:
            sys.stdout.buffer.write(json_line(record.id, row).encode())
            sys.stdout.buffer.flush()
        if "error" in row and self._counts["failed"] <= _FAILURES_SHOWN:
            say(f"{record.id}: {row['error']}", "Failed: ", "bold red")

    def state_coverage(self) -> None:
        """Plain text has no place for it, and "0 edits" alone would sound like a clean bill."""
        for found, count in self._coverages.items():
            cases = f"For {counted(count, 'case')}: " * (len(self._coverages) > 1)
            if found is None:
                note(f"{counted(count, 'case')} had been stored without a list of checks.")
            elif not self._readable:
                say(found.checked, f"{cases}Checked: ", "bold")
                say(found.not_checked, f"{cases}Not checked: ", "bold yellow")

    def summarise(self, summary: "Summary", redlines: "Redlines | None") -> str:
        counts = self._counts
        facts = [counted(summary.done, "case")]
        facts += [counted(counts[noun], noun) for noun in ("edit", "query") if noun in counts]
        facts += [f"{counts['unsure']:,} unsure"] * bool(counts["unsure"])
        facts += [f"{summary.failed:,} failed"] * bool(summary.failed)
        if summary.done and not counts["rows"]:
            return f"{self._output} is already complete: {', '.join(facts)}. --overwrite redoes it."
        facts += [f"{summary.carried:,} kept from an earlier attempt"] * bool(summary.carried)
        wrote = f"{counted(redlines.written, 'redline')} and {redlines.summary}" if redlines else ""
        return ", ".join(facts) + (f". Wrote {wrote or self._output}." if self._output else ".")
