"""What it costs that a model cannot read trees: one model is made to read in each way in turn.

    python benchmarks/architectures.py DATA/proofreading/dev.json --model MODEL

Trees go first and last. `strides` is how most other models are read, `singly` those that go on from
their cache only a token at a time, and `afresh` those whose cache cannot be copied.
"""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

from timing import report, timed

import fcd_outlines as fcd
from fcd_outlines.engines.transformers import architectures, scorer
from fcd_outlines.engines.transformers.head import Head
from fcd_outlines.engines.transformers.readers import TreeReader
from fcd_outlines.engines.transformers.sequences import SequenceReader

WAYS = {
    "trees": TreeReader,
    "strides": partial(SequenceReader, as_logits=False, strides=architectures.STRIDES),
    "singly": partial(SequenceReader, as_logits=False, strides=[1]),
    "afresh": partial(SequenceReader, as_logits=False),
}


def proofreader(model: str, way: str, tokens: Counter):
    def reader_for(network, _):
        network.get_input_embeddings().register_forward_pre_hook(
            lambda _, inputs: tokens.update({way: inputs[0].numel()})
        )
        return WAYS[way](network), Head.of(network)

    with mock.patch.object(scorer, "reader_for", reader_for):
        return fcd.Proofreader(model, masked=None, fit=False)


def measure(arguments):
    cases = fcd.read_labelled(arguments.data, "corrected")
    warm_up, *texts = [case.text for case in cases[: arguments.cases + 1]]
    tokens, seconds, answers = Counter(), Counter(), {}
    for way in ["trees", *arguments.ways, "trees"]:
        task = proofreader(arguments.model, way, tokens)
        task(warm_up)
        tokens[way] = 0
        results, taken = timed(task, texts)
        answers[way] = [result.corrected for result in results]
        seconds[way] += taken / (2 if way == "trees" else 1)
    for way, own in answers.items():
        yield {
            "way": way,
            "a_sentence_s": seconds[way] / len(texts),
            "time_ratio": seconds[way] / seconds["trees"],
            "tokens_ratio": tokens[way] / tokens["trees"],
            "same_answers": own == answers["trees"],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="sentences with their corrections")
    parser.add_argument("--model", required=True)
    parser.add_argument("--ways", nargs="+", choices=[*WAYS][1:], default=[*WAYS][1:])
    parser.add_argument("--cases", type=int, default=48)
    report(measure(parser.parse_args()))
