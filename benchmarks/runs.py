"""The calls of one run, as a program printed them."""

import csv
from collections.abc import Callable
from typing import NamedTuple

from matplotlib.axes import Axes


class Call(NamedTuple):
    start: float
    latency: float
    ok: bool


class Run(NamedTuple):
    calls: list[Call]
    facts: dict[str, float]

    def load(self) -> str:
        return f"{self.facts['attempts'] / len(self.calls):.3f}"


def parse(text: str) -> Run:
    result = Run([], {})
    for name, *values in csv.reader(text.splitlines()):
        if name == "call":
            start, latency, ok = map(float, values)
            result.calls.append(Call(start, latency, ok == 1))
        else:
            result.facts[name] = float(values[0])
    return result


def milliseconds(calls: list[Call], percentile: float) -> float:
    order = sorted(call.latency for call in calls)
    return 1000 * order[int(len(order) * percentile / 100)]


def percent_ok(calls: list[Call]) -> float:
    return 100 * sum(call.ok for call in calls) / len(calls)


def draw_over_time(
    axes: Axes, runs: dict[str, Run], value: Callable[[list[Call]], float]
) -> None:
    """Draws a line for each run, with a point for each half second."""
    for contender, result in runs.items():
        halves: dict[float, list[Call]] = {}
        for call in result.calls:
            halves.setdefault(call.start // 0.5 / 2 + 0.25, []).append(call)
        full = {time: calls for time, calls in halves.items() if len(calls) > 10}
        axes.plot(list(full), [value(calls) for calls in full.values()], label=contender)
    axes.set_xlabel("Start of the call, seconds")
