"""Draws the policies' plots from the real code, and saves every plot alike."""

import collections
import csv
import pathlib
import sys

import matplotlib
from matplotlib.figure import Figure

import harness


def save(figure: Figure, folder: pathlib.Path, name: str) -> None:
    """Writes an SVG that changes only when its data does."""
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": name})
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    folder.mkdir(parents=True, exist_ok=True)
    figure.tight_layout()
    figure.savefig(folder / f"{name}.svg", metadata={"Date": None})


def main(programs: pathlib.Path, folder: pathlib.Path) -> None:
    series: dict[str, dict[str, list[tuple[int, float]]]] = collections.defaultdict(
        lambda: collections.defaultdict(list)
    )
    text = harness.output(programs / "policy_data")
    for kind, name, x, y in csv.reader(text.splitlines()):
        series[kind][name].append((int(x), float(y)))

    figure = Figure(figsize=(8, 6))
    grid = figure.subplots(3, 3, sharex=True, sharey=True)
    for axes, (name, points) in zip(grid.flat, series["delay"].items()):
        axes.plot(*zip(*points), "_", alpha=0.4, markersize=10)
        axes.set_title(name, fontsize=10)
    figure.supxlabel("Failed attempts so far")
    figure.supylabel("Delay, seconds")
    save(figure, folder, "delays")

    figure = Figure(figsize=(8, 3.2))
    labels = {"writes": "Writes", "time": "Seconds until all are done"}
    for axes, (kind, label) in zip(figure.subplots(1, 2), labels.items()):
        for name, points in series[kind].items():
            axes.plot(*zip(*points), label=name)
        axes.set(xlabel="Clients", ylabel=label)
    figure.axes[0].legend(frameon=False)
    figure.axes[1].set_yscale("log")
    save(figure, folder, "contention")

    harness.print_header("100 clients", "writes")
    for name, points in series["writes"].items():
        harness.print_row([name, round(points[-1][1])])


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]))
