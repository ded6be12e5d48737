"""The `fcd` command: arguments, printing and exit codes."""

import atexit
import os
import sys


def main() -> None:
    codes: list[int] = []
    # Registered before any library's handler, so that it runs after them all.
    atexit.register(_leave, codes)
    from fcd_outlines.cli.app import launch

    codes.append(launch())
    sys.exit(codes[0])


def _leave(codes: list[int]) -> None:
    """Python would spend over a second taking torch and the models apart."""
    for code in codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
