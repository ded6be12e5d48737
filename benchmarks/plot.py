"""The picture in docs/speed.md: python benchmarks/plot.py MASKS.json TASKS.json... OUT.png"""

import json
import sys
from pathlib import Path

import matplotlib

matplotlib.use("Agg")
from matplotlib import pyplot


def bars(axes, title: str, ratios: dict[str, float]) -> None:
    drawn = axes.barh(list(ratios), list(ratios.values()), color="#3b6ea5", height=0.6)
    axes.bar_label(drawn, fmt="%.1f×", padding=3)
    axes.axvline(1, color="#444444", linewidth=1, linestyle="--")
    axes.set_title(title, loc="left", fontsize=11)
    axes.set_xlabel("times as fast, on a log scale")
    axes.set_xscale("log")
    axes.set_xlim(0.8, 3 * max(ratios.values()))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)


def name_of(row: dict) -> str:
    weight = "" if row["weight"] is None else f", weight {row['weight']:g}"
    return f"{row['task']}, batch {row['batch']}{weight}"


if __name__ == "__main__":
    *sources, picture = sys.argv[1:]
    masks, *tasks = (json.loads(Path(name).read_text()) for name in sources)
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    bars(left, "Masks, against the fastest grammar engine", masks["speedup_over_best_peer"])
    ratios = {name_of(row): row["speedup"] for rows in tasks for row in rows}
    bars(right, "Whole tasks, against free generation", ratios)
    figure.savefig(picture, dpi=110)
