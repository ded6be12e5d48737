"""Whole tasks against free generation with the same model, dtype and batch size.

    python benchmarks/end_to_end.py tasks     --model MODEL --data DIR --batch-sizes 1 16
    python benchmarks/end_to_end.py alone     --model MODEL --data DIR --cases 200 --warm-up 50
    python benchmarks/end_to_end.py indexing  --model MODEL --data DIR
    python benchmarks/end_to_end.py processor --model MODEL --data DIR
    python benchmarks/end_to_end.py documents --model MODEL --data DIR
    python benchmarks/end_to_end.py masked    --model MODEL --data DIR --cases 5
    python benchmarks/end_to_end.py checkouts --model MODEL --data DIR --other FOLDER --cases 5
    python benchmarks/end_to_end.py tasks --stand-in --model TOKENIZER --data DIR

DIR is laid out as docs/speed.md says. Free generation gets the paper's prompt and writes an answer
as long as ours. `--stand-in` downloads nothing: see stand_in_model.py. With no GPU it is tiny.
`checkouts` proofreads whole judgments with this command line and with that of another checkout.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import outlines
import torch
from free_generation import Work, generate, padded
from stand_in_model import SEVEN_B, TINY, stand_in
from timing import FCD, report, timed, usage_of
from transformers import AutoTokenizer

import fcd_outlines as fcd
from fcd_outlines.chinese.sentences import pieces
from fcd_outlines.engines.masked.choosing import DEFAULT_MASKED
from fcd_outlines.engines.masked.engine import MaskedEngine
from fcd_outlines.engines.transformers import forest
from fcd_outlines.engines.transformers.head import Head
from fcd_outlines.engines.transformers.passes import TreePass
from fcd_outlines.generation import processor as holds
from fcd_outlines.index.eager import PricedIndex

TASKS = {
    "proofread": (fcd.Proofreader, "corrected", "proofreading/dev.json", None),
    "charge": (fcd.ChargePredictor, "charges", "charges/dev.json", "charges/bank.jsonl"),
    "articles": (fcd.ArticlePredictor, "articles", "articles/dev.json", "charges/bank.jsonl"),
    "triggers": (fcd.TriggerFinder, "triggers", "triggers/dev.json", None),
    "entities": (fcd.EntityFinder, "entities", "entities/dev.json", "entities/bank.jsonl"),
}
WITHOUT_SPACY = ["proofread", "charge", "articles", "entities"]
# Run in either checkout: it fills the caches that a first command would, and names the precision.
WARM_UP_SCRIPT = """
import sys, fcd_outlines as fcd
model = fcd.load_model(sys.argv[1], dtype=sys.argv[2] or None)
fcd.Proofreader(model)("被告人何某对盗窃事实供人不讳。")
print(model.engine.precision if hasattr(model, "engine") else model.model.network.dtype)
"""


def load(arguments):
    if not arguments.stand_in:
        return fcd.load_model(arguments.model, dtype=arguments.dtype)
    # cuDNN's attention is planned anew for each length, which would slow free generation down.
    torch.backends.cuda.enable_cudnn_sdp(False)
    plan, device = (SEVEN_B, "cuda") if torch.cuda.is_available() else (TINY, "cpu")
    if layers := arguments.layers:
        small = plan.small._replace(num_hidden_layers=min(layers, plan.small.num_hidden_layers))
        plan = plan._replace(small=small, large=plan.large._replace(num_hidden_layers=layers))
    bank = fcd.read_labelled(arguments.data / "charges/bank.jsonl", "charges")
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    dtype = getattr(torch, arguments.dtype or "bfloat16")
    network = stand_in(tokenizer, [case.text for case in bank], plan, device, dtype)
    print(f"The stand-in has {network.num_parameters():,} weights.", file=sys.stderr)
    return fcd.load_model(outlines.from_transformers(network, tokenizer))


def set_up(name, model, arguments, ours="weighted"):
    """The task under our method and the paper's, and cases that are not in its bank."""
    kind, field, test, bank_file = TASKS[name]
    hints = "events" if name == "triggers" else None
    known = fcd.read_labelled(arguments.data / test, field, hints=hints)
    cut = arguments.cases + arguments.warm_up
    options = {"bank": fcd.read_labelled(arguments.data / bank_file, field)} if bank_file else {}
    if name == "triggers":
        options["bank"] = known[:-cut]
    if name in ("charge", "articles"):
        options["labels"] = fcd.read_labels(arguments.data / Path(test).with_name("labels.txt"))
    weighted, paper = (kind(model, method=method, **options) for method in (ours, "paper"))
    if name != "proofread" and arguments.weight is not None:
        weighted.problems.weighing = weighted.problems.weighing._replace(weight=arguments.weight)
    return weighted, paper, [case.case for case in known[-cut:]]


def free_work(paper, case, answer: str) -> Work:
    model = paper.decoder.engine
    shared, own = model.prompt_tokens(paper.prompt(case))
    return shared + own, len(model.vocabulary.encode(answer)) + 1


def tasks(arguments) -> Iterator[dict]:
    model = load(arguments)
    for name in arguments.tasks:
        weighted, paper, cases = set_up(name, model, arguments)
        warm_up, cases = cases[: arguments.warm_up], cases[arguments.warm_up :]
        weighted(warm_up)
        generate(model.engine.writer, [free_work(paper, case, "好") for case in warm_up], 1)
        work = None
        for size in arguments.batch_sizes:
            model.batcher.most_cases = size
            ours = timed(weighted, cases).seconds
            if work is None:
                answers = [case.text for case in cases]
                if name != "proofread":
                    answers = ["".join(answer.texts) for answer in weighted.answers(cases)]
                work = [free_work(paper, *each) for each in zip(cases, answers, strict=True)]
            free = timed(generate, model.engine.writer, work, size).seconds
            per_case = {"ours_s": ours / len(cases), "free_s": free / len(cases)}
            setting = {"task": name, "batch": size, "weight": arguments.weight}
            setting |= dict.fromkeys(["ours_dtype", "free_dtype"], model.engine.precision)
            yield {**setting, **per_case, "speedup": free / ours}


def alone(arguments) -> Iterator[dict]:
    """Our side over many cases, and how much of it is the host's, where no GPU helps."""
    model, seconds, calls = load(arguments), Counter(), Counter()
    watched = {
        "batches": [(forest.TorchForest, "__init__")],
        "questions": [(forest.TorchForest, n) for n in ("log_probs", "best_offers", "logits")],
        "passes": [(TreePass, "run")],
        "masks": [(TreePass, "visible")],
        "head": [(Head, "logits"), (Head, "token_logits"), (forest, "log_sum_exp")],
        "masked": [(MaskedEngine, "_read")],
        "uploads": [(torch, "as_tensor")],
        "downloads": [(torch.Tensor, name) for name in ("cpu", "tolist", "item")],
    }

    def watch(kind, owner, name):
        method = getattr(owner, name)

        def call(*given, **options):
            result, taken = timed(method, *given, **options)
            seconds[kind] += taken
            calls[kind] += 1
            return result

        return mock.patch.object(owner, name, call)

    for name in arguments.tasks:
        weighted, _, cases = set_up(name, model, arguments)
        weighted(cases[: arguments.warm_up])
        cases = cases[arguments.warm_up :]
        seconds.clear()
        calls.clear()
        with ExitStack() as stack:
            for kind, methods in watched.items():
                for method in methods:
                    stack.enter_context(watch(kind, *method))
            total = timed(weighted, cases).seconds
        inside = seconds["passes"] - seconds["masks"] + seconds["head"]
        engine = seconds["batches"] + seconds["questions"] - inside
        times = {"ours_s": total, "masked_s": seconds["masked"], "host_in_engine_s": engine}
        times["host_s"] = total - inside - seconds["masked"]
        yield {
            "task": name,
            "cases": len(cases),
            "dtype": model.engine.precision,
            **{key: value / len(cases) for key, value in times.items()},
            "batches": calls["batches"],
            **{
                f"{kind}_a_batch": calls[kind] / max(calls["batches"], 1)
                for kind in ("passes", "uploads", "downloads")
            },
        }


def indexing(arguments) -> Iterator[dict]:
    """The share of `guided` that goes into building indexes, and how many were Outlines' own."""
    model, built, index = load(arguments), [], holds.guided_index

    def watched(*given):
        built.append(timed(index, *given))
        return built[-1].result

    for name in arguments.tasks:
        guided, _, cases = set_up(name, model, arguments, "guided")
        guided(cases[: arguments.warm_up])
        built.clear()
        with mock.patch.object(holds, "guided_index", watched):
            total = timed(guided, cases[arguments.warm_up :]).seconds
        yield {
            "task": name,
            "ours_s": total / len(cases[arguments.warm_up :]),
            "indexes": len(built),
            "by_outlines": sum(isinstance(each.result, PricedIndex) for each in built),
            "indexing_%": 100 * sum(each.seconds for each in built) / total,
        }


def processor(arguments) -> Iterator[dict]:
    """The time spent in the processor, as a share of the rest of the same `generate` call."""
    model = load(arguments)
    for name in arguments.tasks:
        _, paper, cases = set_up(name, model, arguments)
        for size in arguments.batch_sizes:
            inside, total, steps = [], 0.0, 0
            for first in range(0, len(cases), size):
                batch = cases[first : first + size]
                calls, seconds = time_processor(paper, batch)
                if first or size >= len(cases):  # The first batch warms up.
                    inside, total, steps = inside + calls, total + seconds, steps + len(calls)
            rest = total - sum(inside)
            per_step = {"processor_s": sum(inside) / steps, "model_s": rest / steps}
            setting = {"task": name, "batch": size, "dtype": model.engine.precision}
            yield {**setting, **per_step, "added_%": 100 * sum(inside) / rest}


def time_processor(paper, cases) -> tuple[list[float], float]:
    """Times from the end of the first step, which holds the reading of the prompt."""
    constraint, network = paper.processor(*cases), paper.decoder.engine.writer
    calls, ends = [], []

    def watched(tokens, logits):
        timed(lambda: None)  # Waits for the model, so that its time is not counted as ours.
        masked, seconds = timed(constraint, tokens, logits)
        calls.append(seconds)
        ends.append(time.perf_counter())
        return masked

    prompts = padded([free_work(paper, case, "")[0] for case in cases], network.device)
    options = constraint.generation_options
    network.generate(**prompts, logits_processor=[watched], do_sample=False, **options)
    return calls[1:], ends[-1] - ends[0]


def documents(arguments) -> Iterator[dict]:
    """One of the bank's longest facts through the command line; both sides start from nothing."""
    bank = fcd.read_labelled(arguments.data / "charges/bank.jsonl", "charges")
    text = sorted((case.text for case in bank), key=len)[-arguments.rank]
    model = fcd.load_model(arguments.model, dtype=arguments.dtype)
    paper, precision = fcd.Proofreader(model, method="paper"), model.engine.precision
    free_dtype = precision.split()[-1]  # Transformers alone has no int8.
    parts = [text[start:end] for start, end in pieces(text, paper.grammar.search.longest_piece)]
    with tempfile.TemporaryDirectory() as folder:
        source, work = Path(folder, "document.txt"), Path(folder, "work.json")
        source.write_text(text, encoding="utf-8")
        work.write_text(json.dumps([free_work(paper, part, part) for part in parts]))
        for size in map(str, arguments.batch_sizes):
            ours = [FCD, "proofread", source]
            ours += ["--model", arguments.model, "--batch-size", size]
            ours += ["--dtype", arguments.dtype] if arguments.dtype else []
            free = [sys.executable, Path(__file__).with_name("free_generation.py")]
            free += [arguments.model, work, size, free_dtype]
            # Ours is the shorter, so a machine's busy minute would weigh more on it: it runs twice.
            before, free_s, after = (usage_of(*each).seconds for each in (ours, free, ours))
            times = {"ours_before_s": before, "free_s": free_s, "ours_after_s": after}
            times["speedup"] = free_s / ((before + after) / 2)
            dtypes = {"ours_dtype": precision, "free_dtype": free_dtype}
            yield {"characters": len(text), "batch": int(size), **dtypes, **times}


def judgments(arguments) -> list[str]:
    lines = (arguments.data / "judgments/criminal.jsonl").read_bytes().splitlines()
    return [json.loads(line)["text"] for line in lines[: arguments.cases]]


def masked(arguments) -> Iterator[dict]:
    """Whole judgments with the masked model and without it, in turn."""
    model, texts, seconds = load(arguments), judgments(arguments), Counter()
    sides = {"without_s": None, "with_s": DEFAULT_MASKED}
    sides = {side: fcd.Proofreader(model, masked=name, fit=False) for side, name in sides.items()}
    for proofreader in sides.values():
        proofreader("被告人何某对盗窃事实供人不讳。")
    for text in texts:
        seconds.update({side: timed(each, text).seconds for side, each in sides.items()})
    ratio = seconds["with_s"] / seconds["without_s"]
    yield {"characters": sum(map(len, texts)), **seconds, "ratio": ratio}


def checkouts(arguments) -> Iterator[dict]:
    """Whole judgments through two command lines, start-up included. Ours runs first and last."""
    texts = judgments(arguments)
    dtypes = {"ours": arguments.dtype, "other": arguments.other_dtype}
    pythons = {
        "ours": ["env", "FCD_FIT=0", sys.executable, "-P", "-c"],
        "other": ["env", f"PYTHONPATH={arguments.other}", sys.executable, "-P", "-c"],
    }
    row = {"judgments": len(texts), "characters": sum(map(len, texts))}
    for side, python in pythons.items():
        warm_up = [*python, WARM_UP_SCRIPT, arguments.model, dtypes[side] or ""]
        precision = subprocess.check_output(warm_up, text=True)
        row[f"{side}_dtype"] = precision.strip().removeprefix("torch.")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "judgments.jsonl")
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))

        def run(side):
            options = ["--dtype", dtypes[side]] if dtypes[side] else []
            command = ["proofread", source, "--model", arguments.model, *options]
            return usage_of(*pythons[side], "from fcd_outlines.cli import main; main()", *command)

        before, other, after = map(run, ("ours", "other", "ours"))
    yield row | {
        "ours_before_s": before.seconds,
        "other_s": other.seconds,
        "ours_after_s": after.seconds,
        "speedup": other.seconds / ((before.seconds + after.seconds) / 2),
        "ours_peak_mb": max(before.peak_mb, after.peak_mb),
        "other_peak_mb": other.peak_mb,
    }


MEASUREMENTS = (tasks, alone, indexing, processor, documents, masked, checkouts)


def main() -> None:
    parts = {part.__name__: part for part in MEASUREMENTS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    parser.add_argument("--cases", type=int, help="32, or 128 with --stand-in")
    parser.add_argument("--warm-up", type=int, default=2, help="other cases, run before the timing")
    parser.add_argument("--batch-sizes", nargs="+", type=int)
    parser.add_argument("--rank", type=int, default=3, help="the how-manieth longest document")
    parser.add_argument("--weight", type=float, help="the model's say, in place of the bank's fit")
    parser.add_argument("--dtype", help="by default, what the library chooses")
    parser.add_argument("--other", type=Path, help="another checkout")
    parser.add_argument("--other-dtype", help="by default, what that checkout chooses")
    parser.add_argument("--stand-in", action="store_true")
    parser.add_argument("--layers", type=int, help="of the stand-in, for a GPU with little memory")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    if arguments.part == "checkouts" and not (
        arguments.other and (arguments.other / "fcd_outlines").is_dir()
    ):
        parser.error("--other must name a folder that holds fcd_outlines/")
    on_gpu = arguments.stand_in
    arguments.tasks = arguments.tasks or (WITHOUT_SPACY if on_gpu else list(TASKS))
    arguments.cases = arguments.cases or (128 if on_gpu else 32)
    arguments.batch_sizes = arguments.batch_sizes or ([1, 4, 16, 64] if on_gpu else [1])
    report(parts[arguments.part](arguments), arguments.json)


if __name__ == "__main__":
    main()
