"""Time BM25 retrieval against rank-bm25, on the same terms, formula and queries.

    python benchmarks/retrieval.py BANK.jsonl [--json FILE]

Some of the bank's cases are the queries, and the others are searched.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
from pathlib import Path

import numpy as np
from rank_bm25 import BM25Plus
from timing import timed

from fcd_outlines import read_records
from fcd_outlines.retrieval.bm25 import BM25Retriever
from fcd_outlines.retrieval.protocol import best_hits
from fcd_outlines.retrieval.terms import search_terms

HITS = 20


def measure(bank: list[str], queries: list[str], with_peer: bool) -> dict[str, float]:
    _, build = timed(BM25Retriever, bank)
    retriever, load = timed(BM25Retriever, bank)
    ours = [timed(retriever.search, query, HITS) for query in queries]
    query_ms = 1000 * statistics.median(seconds for _, seconds in ours)
    figures = {"cases": len(bank), "build_s": build, "load_s": load, "query_ms": query_ms}
    if not with_peer:
        return figures

    peer = BM25Plus([search_terms(text).tolist() for text in bank], delta=0)

    def peer_search(query: str) -> list[tuple[int, float]]:
        return best_hits(peer.get_scores(search_terms(query).tolist()), HITS)

    theirs = [timed(peer_search, query) for query in queries]
    for (our_hits, _), (their_hits, _) in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(np.array(our_hits)[:, 1], np.array(their_hits)[:, 1], rtol=1e-3)
    peer_ms = 1000 * statistics.median(seconds for _, seconds in theirs)
    return figures | {"rank_bm25_query_ms": peer_ms, "speedup": peer_ms / query_ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank", type=Path)
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--times", type=int, default=10, help="size of the larger bank")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()

    texts = [record.text for record in read_records(options.bank)]
    random.Random(0).shuffle(texts)
    queries, bank = texts[: options.queries], texts[options.queries :]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FCD_CACHE"] = cache
        report = {
            "bank": measure(bank, queries, with_peer=True),
            "larger_bank": measure(bank * options.times, queries, with_peer=False),
        }
    for name, figures in report.items():
        print(name, *(f"{key}={round(value, 2)}" for key, value in figures.items()))
    if options.json:
        options.json.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
