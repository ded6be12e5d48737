"""Run an `fcd` command that finds its models loaded, and print the seconds that it adds to that.

    python benchmarks/already_loaded.py TASK --model MODEL ...

The difference between two processes would not do: loading varies by more than a command adds.
"""

import gc
import sys
from importlib import import_module
from unittest import mock

from timing import timed


def load(task: str, model: str) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(model, dtype="float32", output_loading_info=True)
    for loader, loaded in [
        (AutoModelForCausalLM, network),
        (AutoTokenizer, AutoTokenizer.from_pretrained(model)),
    ]:
        mock.patch.object(loader, "from_pretrained", return_value=loaded).start()
    if task != "charge":
        import_module("fcd_outlines.chinese.pipeline").pipeline()


if __name__ == "__main__":
    app, importing = timed(import_module, "fcd_outlines.cli.app")
    gc.disable()  # As the command does while it loads.
    load(sys.argv[1], sys.argv[3])
    code, running = timed(app.launch)
    print(importing + running)
    sys.exit(code)
