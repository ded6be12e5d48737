"""Rebuild grammars/wording.npz and formal_wording.npz from public banks, judgments and statutes.

python scripts/count_wording.py DATA
"""

import argparse
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from fcd_outlines import read_records
from fcd_outlines.chinese.names import names
from fcd_outlines.chinese.wording import LONGEST_FORMAL, LONGEST_RUN, PERSON, Wording, built_in

GRAMMARS = Path(__file__).parents[1] / "grammars"
FEWEST_DOCUMENTS = 3
# The first criminal judgments are left for counting false alarms.
UNSEEN_JUDGMENTS = 30
# Each of our own stock sentences stands for so many uses.
STOCK_USES = 4
# The banks' names are masked: 何某, 何某某, 何某甲, 何某1.
MASKED = re.compile(
    r"(?:欧阳|[^\W\d某在于至的从到本该区市县镇省村和与及])某{1,2}(?![某市县区镇村乡路街])[甲乙丙丁戊]?(?:\d(?!\d))?"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    save("wording.npz", usual([*cases(data), *prose()], statutes(data)))
    sentences = [*(right for _, right in corrections(data)), *prose()]
    save("formal_wording.npz", formal(data, statutes(data), judgments(data), sentences))


def save(name: str, wording: Wording) -> None:
    with (GRAMMARS / name).open("wb") as file:
        wording.save(file)
    built_in.cache_clear()


def cases(data: Path) -> list[str]:
    banks = [data / "charges/bank.jsonl", data / "entities/bank.jsonl"]
    return [row.text for bank in banks for row in read_records(bank)]


def statutes(data: Path) -> list[Path]:
    return sorted([data / "law/刑法.md", *data.glob("statutes/*.md"), *data.glob("statutes/*.txt")])


def judgments(data: Path) -> list[str]:
    return [row.text for row in read_records(data / "judgments/criminal.jsonl")][UNSEEN_JUDGMENTS:]


def prose() -> list[str]:
    """Model-written documents of the kinds that the public texts lack, such as contracts."""
    paths = sorted(Path(__file__).with_name("prose").glob("*.txt"))
    return [each.strip() for path in paths for each in path.read_text("utf-8").split("\n\n")]


def corrections(data: Path) -> list[tuple[str, str]]:
    with (data / "proofreading/ecspell-bank.tsv").open(encoding="utf-8") as file:
        return [(row[1], row[2]) for row in csv.reader(file, "excel-tab", quoting=csv.QUOTE_NONE)]


def usual(facts: Iterable[str], laws: Iterable[Path]) -> Wording:
    nameless = {MASKED.sub(PERSON, fact) for fact in facts}
    return Wording.of(sorted([*nameless, *_lines(laws)]), FEWEST_DOCUMENTS)


def formal(
    data: Path, laws: Iterable[Path], decided: Sequence[str], sentences: Iterable[str]
) -> Wording:
    terms = {line.split()[0] for line in _lines([data / "law/THUOCL_law.txt"]) if line}
    stock = [*_lines([Path(__file__).with_name("stock_wording.txt")])] * STOCK_USES
    texts = [*_lines(laws), *terms, *set(sentences), *stock, *_shared_stretches(decided)]
    return Wording.of(sorted(MASKED.sub(PERSON, text) for text in texts), longest=LONGEST_FORMAL)


def _lines(paths: Iterable[Path]) -> set[str]:
    return {line for path in paths for line in path.read_text("utf-8").splitlines()}


def _shared_stretches(documents: Sequence[str]) -> Iterator[str]:
    """The stock phrases of judgments, without their slips and details."""
    texts = [*map(_nameless, documents)]
    runs = [[text[at : at + LONGEST_RUN] for at in range(len(text))] for text in texts]
    spread = Counter(run for own in runs for run in set(own))
    for text, own in zip(texts, runs, strict=True):
        is_shared = [spread[run] >= FEWEST_DOCUMENTS for run in own]
        for shared, stretch in groupby(range(len(own)), is_shared.__getitem__):
            if shared and (starts := [*stretch]):
                yield text[starts[0] : starts[-1] + LONGEST_RUN]


def _nameless(text: str) -> str:
    hidden = {at for n in names(text) if n.kind == "person" for at in range(n.start, n.end)}
    marked = "".join(PERSON if at in hidden else char for at, char in enumerate(text))
    return re.sub(f"{PERSON}+", PERSON, marked)


if __name__ == "__main__":
    main()
