"""Measures calls beside built-in retry, and prints the ratios. Lower is better.

A ratio of times is the median, over the rounds, of a contender's cost divided by
built-in retry's in the same round. After it comes half of its 95% interval.
"""

import argparse
import os
import pathlib
import re
from collections.abc import Callable
from typing import NamedTuple

import instructions
import tables
import timing
import worker
from worker import BASELINE, Case, Lineup


class Group(NamedTuple):
    prefix: str
    cores: slice
    wrapper: list[str]
    rounds_per_pass: int
    print_results: Callable[[tables.Results], None]


# Whether malloc gives a large message's pages back after each call depends on the
# heap's layout, and faulting them in again is much of the call's cost. Streams
# keep the default, since buffering causes page faults that should be counted.
KEEP_HEAP = [
    "env",
    f"GLIBC_TUNABLES=glibc.malloc.trim_threshold={1 << 30}"
    f":glibc.malloc.mmap_threshold={16 << 20}",
]
GROUPS = [
    # On one core a call wakes no other, so it is at its cheapest and any overhead
    # shows most.
    Group("unary/", slice(1), KEEP_HEAP, 12, tables.print_unary),
    Group("throughput/", slice(None), [], 10, tables.print_throughput),
    Group("stream/", slice(None), [], 2, tables.print_streams),
]
# The first pattern that matches a case gives its contenders.
CONTENDERS = {
    "unary/100B/": ["idle", "ours", "ours-lean", "ours-counted", "preset", "preset-lean", "undeclared", "standby"],
    "unary/1MB/": ["idle", "ours", "ours-lean"],
    "unary/": ["ours", "ours-lean"],
    "throughput/": ["idle", "ours", "ours-lean", "ours-watched", "preset"],
    "stream/": ["ours"],
}
# Callgrind runs one thread at a time, so it says little about concurrent calls.
COUNTED = "unary/|stream/.*/x1$"


def contenders_of(case: Case, chosen: list[str] | None) -> list[str]:
    pattern = next(pattern for pattern in CONTENDERS if re.match(pattern, case.name))
    return [BASELINE, *(chosen or CONTENDERS[pattern])]


def only(lineup: Lineup, pattern: str) -> Lineup:
    return {case: lineup[case] for case in lineup if re.match(pattern, case.name)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=pathlib.Path)
    parser.add_argument("pattern", nargs="?", default="", help="which cases to run")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rounds")
    parser.add_argument(
        "--measure", choices=["both", "times", "instructions"], default="both"
    )
    parser.add_argument(
        "--contenders", type=lambda names: names.split(","), help="in place of the usual"
    )
    arguments = parser.parse_intermixed_args()
    if arguments.scale <= 0:
        parser.error(f"--scale is {arguments.scale}, and must be above 0")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    programs = arguments.programs
    lineup = {
        case: contenders_of(case, arguments.contenders)
        for case in worker.list_cases(programs)
        if re.search(arguments.pattern, case.name)
    }
    if not lineup:
        raise SystemExit(f"No case matches {arguments.pattern}")
    counts = {}
    if arguments.measure != "times":
        counts = instructions.measure(programs, only(lineup, COUNTED))
    cores = sorted(os.sched_getaffinity(0))
    for group in GROUPS:
        chosen = only(lineup, group.prefix)
        timings = {}
        if chosen and arguments.measure != "instructions":
            os.sched_setaffinity(0, cores[group.cores])
            timings = timing.measure(
                programs, chosen, group.wrapper, group.rounds_per_pass, arguments.scale
            )
        group.print_results(tables.Results(chosen, timings, counts))


if __name__ == "__main__":
    main()
