"""Every benchmark command in the docs runs, on little data. Nothing here judges a time."""

import json
import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from docs.pages import PAGES, ROOT, commands
from typer.testing import CliRunner

from fcd_outlines.cli.app import app

COMMANDS = [words for page in PAGES for words in commands(page, "python")]
# By script: the options that make it quick, and what it then prints.
QUICK = {
    "masks.py": ("--cases 2 --outlines-cases 1 --checked-cases 1", "'llguidance': True"),
    "end_to_end.py": ("--cases 1 --warm-up 2 --batch-sizes 2 --rank 1 --layers 1", '_s": '),
    "waiting.py": ("--rounds 1 --rows 10 --characters 20", 'seconds": '),
    "retrieval.py": ("--queries 2", "speedup="),
    "long_runs.py": ("", '"failed": 0'),
    "service.py": ("--model none --task proofread --characters 400 --requests 12", "sixth"),
    "architectures.py": ("--cases 1", '"same_answers": true'),
    "skimming.py": ("--cases 1", '"in full"'),
    "paper.py": ("--limit 1 --row zero-shot --row guided --row weighted", "| guided"),
}


def run(script, arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    try:
        runpy.run_path(str(ROOT / script), run_name="__main__")
    except SystemExit as ending:
        assert not ending.code


@pytest.fixture
def quick_libraries(monkeypatch):
    """Few new processes, no compiler for the peers, and a small "7B"."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import timing

    def usage_of(program, *arguments):
        first, *rest = words = [*map(str, arguments)]
        if program == timing.FCD:
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        else:
            run(first, rest, monkeypatch)
        return timing.Usage(1.0, 1)

    monkeypatch.setattr(timing, "usage_of", usage_of)
    small = partial(transformers.Qwen2Config, hidden_size=64)
    monkeypatch.setattr(sys.modules["transformers"], "Qwen2Config", small)
    with torch.compiler.set_stance("force_eager"), mock.patch.dict(os.environ):
        yield


@pytest.mark.parametrize(
    "words", [each for each in COMMANDS if "plot" not in each[0]], ids=lambda w: " ".join(w[:3])
)
def test_a_benchmark_reports(words, readers_folder, quick_libraries, monkeypatch, capfd):
    script, *arguments = words
    options, expected = QUICK[Path(script).name]
    if script.endswith("long_runs.py"):
        subprocess.run([sys.executable, ROOT / script, *arguments, "--rows", "10"], check=True)
    else:
        run(script, [*arguments, *options.split()], monkeypatch)
    assert expected in capfd.readouterr().out
    if "--json" in arguments:
        assert json.loads(Path(arguments[arguments.index("--json") + 1]).read_bytes())


def test_a_process_is_measured_unless_it_fails():
    usage_of = runpy.run_path(str(ROOT / "benchmarks" / "timing.py"))["usage_of"]
    assert usage_of(sys.executable, "-c", "b'x' * (200 << 20)").peak_mb >= 200
    with pytest.raises(RuntimeError, match="no such luck"):
        usage_of(sys.executable, "-c", "raise SystemExit('no such luck')")


def test_the_plot_is_drawn(readers_folder, monkeypatch):
    ((script, masks, *tasks, picture),) = [each for each in COMMANDS if "plot" in each[0]]
    Path(masks).write_text(json.dumps({"speedup_over_best_peer": {"copy": 3}}))
    for name in tasks:
        Path(name).write_text(json.dumps([{"task": "a", "batch": 1, "weight": 1, "speedup": 2}]))
    run(script, [masks, *tasks, picture], monkeypatch)
    assert Path(picture).read_bytes().startswith(b"\x89PNG")
