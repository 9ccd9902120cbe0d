"""Puts the contenders through slow and failing servers; prints and plots it."""

import pathlib
import sys
from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

import harness
import plots
from runs import Call, Run, draw_over_time, milliseconds, parse, percent_ok

PROGRAMS, PLOTS = (pathlib.Path(word) for word in sys.argv[1:3])


def run(scenario: str, *contenders: str, server: Sequence[str] = ()) -> dict[str, Run]:
    runs = {}
    for contender in contenders:
        with harness.server(PROGRAMS, *server) as address:
            text = harness.output(PROGRAMS / "scenario", scenario, contender, address)
        runs[contender] = parse(text)
    return runs


def plot_over_time(
    name: str, runs: dict[str, Run], label: str, value: Callable[[list[Call]], float]
) -> None:
    figure = Figure(figsize=(7, 3))
    axes = figure.subplots()
    draw_over_time(axes, runs, value)
    axes.set_ylabel(label)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    plots.save(figure, PLOTS, name)


def hedging() -> None:
    figure = Figure(figsize=(7, 3))
    axes = figure.subplots()
    harness.print_header("stalls", "p50, ms", "p99, ms", "attempts a call")
    for name, result in run("stalls", "built-in", "hedged", "adaptive").items():
        p50, p99 = (f"{milliseconds(result.calls, p):.1f}" for p in (50, 99))
        harness.print_row([name, p50, p99, result.load()])
        steps = [90 + tenth / 10 for tenth in range(100)]
        axes.plot(steps, [milliseconds(result.calls, p) for p in steps], label=name)
    axes.set(xlabel="Percentile", ylabel="Latency, ms")
    axes.legend(frameon=False)
    plots.save(figure, PLOTS, "hedging")

    runs = run("shift", "built-in", "hedged", "adaptive")
    harness.print_header("shift", "p99 from 6 s to 8 s, ms", "attempts a call")
    for name, result in runs.items():
        settled = [call for call in result.calls if 6 <= call.start < 8]
        harness.print_row([name, f"{milliseconds(settled, 99):.1f}", result.load()])
    plot_over_time("shift", runs, "p99, ms", lambda calls: milliseconds(calls, 99))


def fan_out() -> None:
    """A read of 100 keys ends with the last of its calls. Two seconds warm up."""
    harness.print_header("fan-out", "p50, ms", "p99, ms", "p99.9, ms", "attempts a call")
    for name, result in run("fan-out", "built-in", "adaptive-3").items():
        reads = []
        for first in range(0, len(result.calls), 100):
            keys = result.calls[first : first + 100]
            start, end = keys[0].start, max(key.start + key.latency for key in keys)
            if start >= 2:
                reads.append(Call(start, end - start, all(key.ok for key in keys)))
        tail = (f"{milliseconds(reads, p):.1f}" for p in (50, 99, 99.9))
        harness.print_row([name, *tail, result.load()])


def goaway() -> None:
    """The server ends each connection after 50 ms."""
    harness.print_header("goaway", "calls", "failed")
    contenders = ("bare", "bare-lean", "preset-lean", "undeclared-lean")
    for name, (_, facts) in run("failures", *contenders, server=["50"]).items():
        harness.print_row([name, int(facts["calls"]), int(facts["failed"])])


def restart() -> None:
    runs = run("etcd", "built-in", "preset")
    harness.print_header("etcd", "reads", "failed", "first success after ready, s")
    for name, (calls, facts) in runs.items():
        ends = (c.start + c.latency for c in calls if c.ok and c.start > 1.5)
        wait = min(ends, default=float("inf")) - facts["ready"]
        failed = sum(not call.ok for call in calls)
        harness.print_row([name, len(calls), failed, f"{wait:.2f}"])
    plot_over_time("restart", runs, "Reads that succeed, %", percent_ok)


def flaky() -> None:
    harness.print_header("flaky", "successes, %", "attempts a call")
    for name, result in run("flaky", "built-in", "preset").items():
        harness.print_row([name, f"{percent_ok(result.calls):.2f}", result.load()])


def memory() -> None:
    harness.print_header("scenario", "contender", "figures")
    for scenario, extra in (
        ("backoff-memory", "ours-lean"),
        ("download-memory", "idle"),
        ("upload-memory", "idle"),
    ):
        for name, result in run(scenario, "built-in", "ours", extra).items():
            harness.print_row([scenario, name, result.facts])


def waiting() -> None:
    facts = run("waiting", "ours")["ours"].facts
    calls, share = facts["waiting_calls"], facts["core_share"]
    print(f"\n{calls:,.0f} waiting calls use {share:.2%} of a core.")
    harness.print_header("healthy calls", "before, us", "during, us", "ratio")
    for name in ("plain_p50", "plain_p99", "retried_p50", "retried_p99"):
        before, during = (1e6 * facts[f"{name}_{w}"] for w in ("before", "during"))
        figures = [f"{before:.0f}", f"{during:.0f}", f"{during / before:.2f}"]
        harness.print_row([name.replace("_", ", "), *figures])


if __name__ == "__main__":
    for part in (hedging, fan_out, goaway, restart, flaky, memory, waiting):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part()
