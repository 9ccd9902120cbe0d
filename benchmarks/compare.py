"""Runs the contenders in turn, each in its own process, and prints the ratios.

A ratio is the median, over the rounds, of a contender's cost divided by built-in
retry's in the same round.
"""

import argparse
import json
import os
import pathlib
import re
import statistics
from typing import NamedTuple

import harness


class Group(NamedTuple):
    cases: str
    measure: str
    contenders: list[str]
    rounds: int


UNARY = ["bare", "idle", "ours", "ours-lean"]
GROUPS = [
    Group("success.*100B", "cpu_time", UNARY, 81),
    Group("success.*1MB", "cpu_time", UNARY, 81),
    Group("timeout", "cpu_time", ["idle", "ours"], 31),
    Group("fail-twice", "cpu_time", ["ours"], 15),
    Group("throughput", "real_time", ["ours", "ours-watched", "preset"], 51),
    Group("stream", "real_time", ["ours"], 5),
]


def compare(program: pathlib.Path, address: str, case: str, group: Group) -> None:
    order = ["built-in", *group.contenders]
    costs: dict[str, list[float]] = {contender: [] for contender in order}
    for _ in range(group.rounds):
        order.reverse()
        for contender in order:
            text = harness.output(
                program,
                contender,
                address,
                f"--benchmark_filter=^{case}/",
                "--benchmark_format=json",
            )
            costs[contender].append(json.loads(text)["benchmarks"][0][group.measure])
    base = costs["built-in"]
    ratios = [
        statistics.median(cost / other for cost, other in zip(costs[name], base))
        for name in group.contenders
    ]
    harness.print_row(
        [case, f"{statistics.median(base):.1f}", *(f"{r:.2f}" for r in ratios)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=pathlib.Path)
    parser.add_argument("pattern", nargs="?", default="", help="which cases to run")
    arguments = parser.parse_args()
    program = arguments.programs / "calls_benchmark"
    listed = harness.output(program, "bare", "", "--benchmark_list_tests")
    cases = [line.split("/iterations")[0] for line in listed.split()]
    cases = [case for case in cases if re.search(arguments.pattern, case)]
    cores = sorted(os.sched_getaffinity(0))
    for group in GROUPS:
        chosen = [case for case in cases if re.match(group.cases, case)]
        if not chosen:
            continue
        harness.print_header(group.measure, "built-in, µs", *group.contenders)
        # On one core a call wakes no other, so it is at its cheapest and any
        # overhead shows most.
        os.sched_setaffinity(0, cores[:1] if group.measure == "cpu_time" else cores)
        with harness.server(arguments.programs) as address:
            for case in chosen:
                compare(program, address, case, group)


if __name__ == "__main__":
    main()
