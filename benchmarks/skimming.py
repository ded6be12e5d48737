"""What skimming loses and saves, on whole judgments with a few slips planted in each.

    python benchmarks/skimming.py --model MODEL --data DIR

The judgments are those that neither the counts nor the ranker have read.
"""

import argparse
from collections import Counter
from pathlib import Path
from random import Random

from timing import report, timed

import fcd_outlines as fcd
from fcd_outlines.results import apply_edits
from fcd_outlines.tasks.proofreading.planter import Planter
from fcd_outlines.tasks.proofreading.shipped import shipped

UNSEEN = {"criminal": slice(30), "civil": slice(1, None, 2)}
CHARACTERS_PER_SLIP = 700
# Any caution below 0 has every line read. This one changes nothing else.
CAUTIONS = {"skimmed": 0.0, "in full": -1e-9}


def measure(arguments):
    planter, random, spoilt = Planter(shipped().slips), Random(0), []
    for kind, unseen in UNSEEN.items():
        records = [*fcd.read_records(arguments.data / f"judgments/{kind}.jsonl")][unseen]
        for text in (record.text for record in records[: arguments.cases]):
            spoilt.append(planter.plant(text, max(len(text) // CHARACTERS_PER_SLIP, 1), random))
    model, texts = fcd.load_model(arguments.model), [text for text, _ in spoilt]
    for reading, caution in CAUTIONS.items():
        proofreader = fcd.Proofreader(model, caution=caution, fit=False)
        proofreader("被告人何某对盗窃事实供人不讳。")
        (results, seconds), counts = timed(proofreader, texts), Counter()
        for (text, slips), result in zip(spoilt, results, strict=True):
            mended = {slip.mended(text) for slip in slips}
            right = [apply_edits(text, [edit]) in mended for edit in result.edits]
            queried = sum(apply_edits(text, [query]) in mended for query in result.queries)
            counts.update(slips=len(slips), mended=sum(right), queried=queried)
            counts.update(other_edits=right.count(False))
        yield {"reading": reading, "characters": sum(map(len, texts)), **counts, "time_s": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cases", type=int, help="of each kind of judgment")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    report(measure(arguments), arguments.json)
