"""Pieces of public text with slips planted in them, for scripts/fit_ranker.py."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import count_wording as counting
from count_wording import corrections, judgments

from fcd_outlines import read_labelled, read_records
from fcd_outlines.checking.differences import differences
from fcd_outlines.chinese import wording
from fcd_outlines.chinese.pairs import pairs
from fcd_outlines.chinese.sentences import pieces
from fcd_outlines.evaluation.planted import unmarked
from fcd_outlines.tasks.proofreading.fitting import shipped_sentences
from fcd_outlines.tasks.proofreading.planter import Planter, Slip
from fcd_outlines.tasks.proofreading.slips import counted_slips

# Statutes in which slips are planted. The counts used in fitting must not have read them.
PLANTED_STATUTES = (
    "保险法",
    "劳动合同法",
    "工伤保险",
    "公司法",
    "消费者",
    "行政处罚法",
    "道路交通",
    "仲裁法(",
)
# Text that surprises the counts less than this, in nats a character, teaches little.
_STOCK_PHRASES = 2.0
# No network is fitted on this fold, so that it can be tried on it.
LAST_FOLD = 4
_SHIPPED_COUNTS = wording.built_in
_OWN = Path(__file__).parents[1] / "tests/checks/documents"
_SHORTEST_PIECE, _LINES_OF_A_STATUTE = 12, 60
# Slips are planted in the facts of one charge in so many, among those with few cases.
_ONE_CHARGE_IN, _FEW_CASES = 3, 150


class Sample(NamedTuple):
    source: str
    text: str
    slips: list[Slip]
    #: The rest of its document, and other documents of its kind.
    beside: list[str]
    #: The real slips in it, which it must not be told of.
    real: Counter[str]


def fold(text: str) -> int:
    return zlib.crc32(text.encode()) % 5


def planted_facts(data: Path) -> list[str]:
    """Whole charges are kept from the counts, so that these read as other fields of law do."""
    cases = read_labelled(data / "charges/bank.jsonl", "charges")
    sizes = Counter(name for case in cases for name in case.texts("charges"))
    rare = {name for name, size in sizes.items() if size <= _FEW_CASES}
    kept = {name for name in rare if zlib.crc32(name.encode()) % _ONE_CHARGE_IN == 0}
    return [case.text for case in cases if kept.intersection(case.texts("charges"))]


def hide_from_counts(data: Path, folds: Sequence[int]) -> None:
    """Counts that had read the texts in which slips are planted would look far too good."""
    laws = [p for p in counting.statutes(data) if not p.name.startswith(PLANTED_STATUTES)]
    decided, sentences, prose = (
        [text for text in found if fold(text) not in (*folds, LAST_FOLD)]
        for found in (judgments(data), [right for _, right in corrections(data)], counting.prose())
    )
    facts = set(counting.cases(data)) - set(planted_facts(data))
    wording.built_in = {
        "wording.npz": counting.usual([*facts, *prose], laws),
        "formal_wording.npz": counting.formal(data, laws, decided, [*sentences, *prose]),
    }.__getitem__
    pairs.cache_clear()


def show_all_to_counts() -> None:
    wording.built_in = _SHIPPED_COUNTS
    pairs.cache_clear()


def documents(data: Path) -> dict[str, list[str]]:
    civil = [record.text for record in read_records(data / "judgments/civil.jsonl")]
    laws = [
        path.read_text("utf-8").replace("\n\n", "\n").splitlines()
        for path in sorted((data / "statutes").iterdir())
        if path.name.startswith(PLANTED_STATUTES) and "2018" not in path.name
    ]
    step = _LINES_OF_A_STATUTE
    return {
        "facts": planted_facts(data),
        "criminal": judgments(data),
        # The others are left for counting false alarms.
        "civil": civil[::2],
        "statutes": [
            "\n".join(law[n : n + step]) for law in laws for n in range(0, len(law), step)
        ],
        "own": [unmarked(path.read_text("utf-8"))[0] for path in sorted(_OWN.glob("*.txt"))],
        "prose": counting.prose(),
        "bank": [right for _, right in corrections(data)],
    }


def _is_stock(text: str) -> bool:
    return bool(-wording.legal_wording().log_probs(text).mean() < _STOCK_PHRASES)


def samples(
    data: Path, shares: Mapping[str, int], folds: Sequence[int], seed: int = 0
) -> Iterator[Sample]:
    """Without end, from the documents of these `folds`."""
    random, rows = Random(seed + folds[0]), corrections(data)
    planter = Planter(counted_slips(rows))
    texts = {
        source: [each for each in found if fold(each) in folds]
        for source, found in documents(data).items()
    }
    texts["real"] = [row for row in rows if fold(row[1]) in folds]
    texts["sentences"] = shipped_sentences()
    while True:
        (source,) = random.choices([*shares], [*shares.values()])
        if not texts[source]:
            continue
        document = random.choice(texts[source])
        if source == "real":
            slips = [Slip(*each, "real") for each in differences(*document)]
            yield Sample(source, document[0], slips, [], counted_slips([document]))
            continue
        start, end = random.choice([*pieces(document, random.choice((40, 70, 110, 160)))])
        stock = source in ("facts", "criminal") and _is_stock(document[start:end])
        if stock or end - start < _SHORTEST_PIECE:
            continue
        count = random.choice((0, 1, 1, 1, 2)) + (random.random() < (end - start - 50) / 100)
        beside = []
        if source not in ("bank", "sentences") and random.random() < 0.4:
            others = [each for each in texts[source] if each is not document]
            archive = random.sample(others, min(random.choice((0, 0, 0, 5, 30)), len(others)))
            beside = [document[:start], document[end:], *archive]
        yield Sample(source, *planter.plant(document[start:end], count, random), beside, Counter())
