"""All else that a user waits for: start-up, ten times the input, and reading and writing files.

    python benchmarks/waiting.py start|documents|library|files --model MODEL --data DIR

DIR is laid out as docs/speed.md says.
"""

import argparse
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from subprocess import check_output

import docx
from timing import FCD, report, timed, usage_of

import fcd_outlines as fcd
from fcd_outlines.chinese.sentences import pieces
from fcd_outlines.formats.output import write_results
from fcd_outlines.formats.records import Record

SENTENCE = "被告人何某趁店主不备，窃取手机一部，次日被民警抓获。"
LOADED = Path(__file__).with_name("already_loaded.py")
PAGE_CHARACTERS = 800
SAMPLED_CHARACTERS = 400


def start(options, folder: Path) -> Iterator[dict]:
    """A warm command on one sentence, and what it adds to importing and loading its models."""
    yield {"command": "--help", "seconds": min(usage_of(FCD, "--help") for _ in range(3)).seconds}
    charges = options.data / "charges"
    bank = ["--bank", charges / "bank.jsonl", "--labels", charges / "labels.txt"]
    for task, more in [("charge", bank), ("proofread", []), ("triggers", [])]:
        command = [task, "--model", options.model, "--text", SENTENCE, *more]
        whole = [usage_of(FCD, *command).seconds for _ in range(options.rounds)]
        loaded = [sys.executable, LOADED, *command]
        added = [float(check_output(loaded).splitlines()[-1]) for _ in range(options.rounds)]
        yield {"command": task, "seconds": min(whole), "added_seconds": min(added)}


def documents(options, folder: Path) -> Iterator[dict]:
    """What a document and one ten times as long add to a warm command on one sentence."""
    bank = fcd.read_labelled(options.data / "charges/bank.jsonl", "charges")
    text = "\n".join(case.text for case in bank)[: 10 * options.characters]
    # The shorter is a sample of the longer, so that both are equally hard.
    lines = [text[start:end] for start, end in pieces(text, SAMPLED_CHARACTERS)]
    entities = ["entities", "--bank", options.data / "entities/bank.jsonl"]
    for task in (["proofread"], ["triggers"], entities, ["entities"]):
        command = [FCD, *task, "--model", options.model]
        usage_of(*command, "--text", SENTENCE)
        least = usage_of(*command, "--text", SENTENCE)
        for document in ("\n".join(lines[::10]), "\n".join(lines)):
            (source := folder / "document.txt").write_text(document, encoding="utf-8")
            usage = usage_of(*command, source)
            yield {
                "task": " ".join(task[:2]),
                "characters": len(document),
                "more_seconds": usage.seconds - least.seconds,
                "more_mb": usage.peak_mb - least.peak_mb,
            }


def library(options, folder: Path) -> Iterator[dict]:
    """Charges by costs alone, with ten times the bank, and with ten times the labels in use."""
    os.environ["FCD_CACHE"] = str(folder / "cache")
    charges, chance = options.data / "charges", random.Random(0)
    known = fcd.read_labelled(charges / "bank.jsonl", "charges")
    names = fcd.read_labels(charges / "labels.txt")
    bank, labels = folder / "bank.jsonl", folder / "labels.txt"
    for cases, kinds in ((1, 1), (10, 1), (1, 10)):
        endings = ["", *"甲乙丙丁戊己庚辛壬"][:kinds]
        labels.write_text("\n".join(name + end for end in endings for name in names), "utf-8")
        with bank.open("w", encoding="utf-8") as file:
            for number, case in enumerate(known * cases):
                # The fit would take exact copies for one case.
                more = chance.choice(known).text[:20] * (number >= len(known))
                answer = [name + chance.choice(endings) for name in case.texts("charges")]
                print(json.dumps({"text": case.text + more, "charges": answer}), file=file)
        command = [FCD, "charge", "--model", "none", "--bank", bank, "--labels", labels]
        first, warm = (usage_of(*command, "--text", SENTENCE) for _ in range(2))
        whole = usage_of(*command, charges / "dev.json")
        count = sum(1 for _ in fcd.read_records(charges / "dev.json"))
        yield {
            "bank": len(known) * cases,
            "labels": len(names) * kinds,
            "first_seconds": first.seconds,
            "first_mb": first.peak_mb,
            "warm_seconds": warm.seconds,
            "warm_mb": whole.peak_mb,
            "ms_a_case": 1000 * (whole.seconds - warm.seconds) / count,
        }


def files(options, folder: Path) -> Iterator[dict]:
    """Reading and writing, beside the time that proofreading a sample of the text predicts."""
    known = fcd.read_labelled(options.data / "proofreading/dev.json", "corrected")
    texts, proofread = [case.text for case in known[:50]], fcd.Proofreader(options.model)
    proofread(SENTENCE)
    found, total = timed(proofread, texts)
    sample = [(text, result.to_row()) for text, result in zip(texts, found, strict=True)]
    each = total / len(texts)

    def repeated(count: int) -> Iterator[tuple[str, dict]]:
        return (sample[n % len(sample)] for n in range(count))

    for suffix in (".csv", ".xlsx"):
        results = (
            (Record(n, text, columns={"text": text}), row)
            for n, (text, row) in enumerate(repeated(options.rows))
        )
        path = folder / f"table{suffix}"
        seconds = timed(write_results, path, results, task="proofread").seconds
        seconds += timed(list, fcd.read_records(path, column="text")).seconds
        name = f"{options.rows:,} rows, {suffix}"
        yield {"file": name, "seconds": seconds, "model_seconds": each * options.rows}

    count = 100 * PAGE_CHARACTERS * len(texts) // sum(map(len, texts))
    document, edits, offset = docx.Document(), [], 0
    for text, row in repeated(count):
        document.add_paragraph(text)
        edits += [
            e | {"start": e["start"] + offset, "end": e["end"] + offset} for e in row["edits"]
        ]
        offset += len(text) + 1
    document.save(source := folder / "judgment.docx")
    corrected = "\n".join(row["corrected"] for _, row in repeated(count))
    whole = {"corrected": corrected, "edits": edits, "queries": []}

    def redline() -> None:
        results = [(record, whole) for record in fcd.read_records(source)]
        write_results(folder / "checked.docx", results, task="proofread")

    seconds = timed(redline).seconds
    yield {"file": "100 pages, .docx", "seconds": seconds, "model_seconds": each * count}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, documents, library, files)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", default=fcd.DEFAULT_MODEL)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3, help="of start; the fastest counts")
    parser.add_argument("--characters", type=int, default=5_000, help="of the shorter document")
    parser.add_argument("--rows", type=int, default=100_000, help="of the tables")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(parts[arguments.part](arguments, Path(scratch)), arguments.json)
