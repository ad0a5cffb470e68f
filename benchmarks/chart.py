"""Draws accuracy against cost."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

OURS, THEIRS = "#1769aa", "#8a5a00"


def draw(points: Mapping[str, tuple[float, float]], machine: str, path: Path) -> None:
    """points: name -> (median milliseconds, accuracy). Names that begin with "kpserve" are ours."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for at, (name, (cost, accuracy)) in enumerate(sorted(points.items(), key=lambda point: point[1])):
        colour, offset = OURS if name.startswith("kpserve") else THEIRS, (0, -30 if at % 2 else 9)
        axes.scatter(cost, accuracy, s=60, color=colour, zorder=3)
        label = f"{name}\n{cost:.1f} ms, {accuracy:.1f}%"
        axes.annotate(label, (cost, accuracy), offset, textcoords="offset points", ha="center", size=9, color=colour)
    costs = [cost for cost, _ in points.values()]
    axes.set(xscale="log", xlim=(min(costs) / 2, max(costs) * 2.5), ylim=(50, 100), ylabel="Right answers (%)")
    axes.set_xlabel("Median time for one question (ms, log scale)")
    axes.set_title(f"SimpleQuestions, rich set; {machine}", size=10)
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kpserve"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
