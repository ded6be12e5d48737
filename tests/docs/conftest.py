import json
import os
import shutil
from pathlib import Path

import docx
import pytest
from docs.pages import ROOT
from tiny_models import masked_folder

from fcd_outlines import DEFAULT_MODEL
from fcd_outlines.engines.masked.choosing import DEFAULT_MASKED
from fcd_outlines.law.charges import charge_table
from fcd_outlines.service import listening

TEXT = "被告人何某对盗窃事实供人不讳。"
MODELS = [DEFAULT_MODEL, "Qwen/Qwen1.5-7B-Chat", "MODEL", "TOKENIZER"]


def write_rows(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_data():
    """The example bank stands in for every public data set."""
    rows = [json.loads(line) for line in Path("examples/bank.jsonl").read_bytes().splitlines()]
    for row in rows:
        row["charges"] = [name.removesuffix("罪") for name in row["charges"]]
        row |= {"corrected": row["text"], "entities": [f"时间:{row['text'][:3]}"]}
    tasks = ["charges", "articles", "proofreading", "triggers", "entities"]
    for name in [*(f"DATA/{task}/dev.json" for task in tasks), "3-3.json", "2-1.json", "2-10.json"]:
        write_rows(name, rows[:6])
    # Stock Outlines takes seconds to index a long sentence.
    short = [dict.fromkeys(["text", "corrected"], row["text"][-8:]) for row in rows[:6]]
    write_rows("DATA/proofreading/dev.json", short)
    for name in ("DATA/charges/bank.jsonl", "DATA/entities/bank.jsonl", "data_train.json"):
        write_rows(name, rows[6:])
    for kind in ("criminal", "civil"):
        write_rows(f"DATA/judgments/{kind}.jsonl", rows[:2])
    write_rows("recorded.json", [{"prediction": "偷窃"}] * 6)
    others = [offence.name.removesuffix("罪") for offence in charge_table().offences[:20]]
    for name, labels in {
        "DATA/charges/labels.txt": [*others, *(name for row in rows for name in row["charges"])],
        "DATA/articles/labels.txt": [name for row in rows for name in row["articles"]],
    }.items():
        Path(name).write_text("\n".join(labels), encoding="utf-8")
    shutil.copy("DATA/charges/labels.txt", "accu.txt")


@pytest.fixture
def readers_folder(tiny_model_folder, tmp_path, monkeypatch):
    """The examples, the files that pages suppose a reader has, and a tiny model under each name."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    for name in map(Path, MODELS):
        name.parent.mkdir(exist_ok=True)
        name.symlink_to(tiny_model_folder)
    masked_folder(Path(DEFAULT_MASKED), TEXT)
    write_data()
    for name in ("cases.jsonl", "archive.jsonl"):
        write_rows(name, [{"id": 1, "text": TEXT}])
    write_rows("api.jsonl", [{"answer": "何某承认了。"}])
    document = docx.Document()
    document.add_paragraph(TEXT)
    document.save("judgment.docx")
    Path("judgments").mkdir()
    shutil.copy("judgment.docx", "judgments")
    shutil.copy("examples/judgment.txt", "judgments/another.txt")
    Path("tokens.txt").write_text("t" * 20)
    monkeypatch.delenv("FCD_MODEL", raising=False)
    # `fcd serve` gets ready, on loopback whatever the page says, and then ends.
    monkeypatch.setattr(listening, "bind", lambda *_, bind=listening.bind: bind("127.0.0.1", 0))
    monkeypatch.setattr(listening, "serve", lambda *_: None)
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    # Ray's actors and its token stay out of the user's home, but find what was downloaded.
    monkeypatch.setenv(
        "XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    )
    monkeypatch.setenv("HOME", str(tmp_path))
