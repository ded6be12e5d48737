"""Proofreading on one engine, against that engine's own free generation, on the same sentences.

Free generation is given the paper's prompt, and made to write as many tokens as the sentence has.
Both sides have the same threads, are warmed up, and keep their instruction in the cache.
"""

import argparse
import os
from pathlib import Path

import torch
from timing import report, timed

import fcd_outlines as fcd
from fcd_outlines.engines.llama_cpp.files import find_shards
from fcd_outlines.engines.servers.connection import concurrently

# The sides take turns, so that a machine's slow minute weighs on both.
IN_A_TURN = 16


def free_in_llama_cpp(name, engine):
    """Through llama-cpp-python's own loop, greedily, a sentence at a time."""
    from llama_cpp import Llama

    threads = torch.get_num_threads()
    options = {"n_threads": threads, "n_threads_batch": threads, "n_gpu_layers": -1}
    llama = Llama(os.fspath(find_shards(name)[0]), n_ctx=2048, verbose=False, **options)

    def write(work):
        for prompt, length in work:
            shared, own = engine.prompt_tokens(prompt)
            tokens = llama.generate(shared + own, temp=0.0)
            for _ in range(length):
                next(tokens)

    return write


def free_on_server(engine):
    def write_one(each):
        engine.writer.complete(each[0], {"ignore_eos": True}, each[1])

    return lambda work: concurrently(write_one, work, engine.concurrency)


def measure(arguments):
    model = fcd.load_model(arguments.model, server=arguments.server)
    engine, paper = model.engine, fcd.Proofreader(None, method="paper")
    cases = fcd.read_labelled(arguments.data, "corrected")
    warm_up, *texts = [case.text for case in cases[: arguments.cases + 1]]

    def work_of(text):
        prompt = paper.prompt(text)
        if engine.scores:
            return prompt, len(engine.vocabulary.encode(text))
        return prompt, len(engine.writer.tokens_of(type(prompt)(text, chat=False)))

    write = free_on_server(engine) if arguments.server else free_in_llama_cpp(model.name, engine)
    write([work_of(warm_up)])
    for method in arguments.method or model.methods[:1]:
        task = fcd.Proofreader(model, method=method)
        task(warm_up)
        results, seconds, free = [], 0.0, 0.0
        for first in range(0, len(texts), IN_A_TURN):
            turn = texts[first : first + IN_A_TURN]
            free += timed(write, [*map(work_of, turn)]).seconds
            own, taken = timed(task, turn)
            results, seconds = results + own, seconds + taken
        yield {
            "method": method,
            "sentences": len(texts),
            "failed": sum(isinstance(result, fcd.Failure) for result in results),
            "threads": torch.get_num_threads(),
            "free_s": free,
            "ours_s": seconds,
            "speedup": free / seconds,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="sentences with their corrections")
    parser.add_argument("--model", help="a GGUF file, or the name that the server serves")
    parser.add_argument("--server", help="the address of vLLM, SGLang or llama-server")
    parser.add_argument("--method", action="append", choices=["weighted", "guided", "paper"])
    parser.add_argument("--cases", type=int, default=48)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    report(measure(arguments), arguments.json)
