"""Talks to calls_benchmark, which runs one contender's rounds on request."""

import contextlib
import pathlib
import select
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import harness

BASELINE = "built-in"


class Case(NamedTuple):
    """See cases.h."""

    name: str
    units_per_step: int
    least_steps: int


class Cost(NamedTuple):
    """Of a whole round, in seconds."""

    wall: float
    cpu: float


# Runs a round of so many steps.
Worker = Callable[[Case, int], Cost]
# The contenders that run each case, with the baseline among them.
Lineup = dict[Case, list[str]]


def list_cases(programs: pathlib.Path) -> list[Case]:
    lines = harness.output(programs / "calls_benchmark").splitlines()
    return [
        Case(name, int(units), int(steps))
        for name, units, steps in map(str.split, lines)
    ]


@contextlib.contextmanager
def start(
    programs: pathlib.Path, contender: str, address: str, wrapper: Sequence[str] = ()
) -> Iterator[Worker]:
    """Runs a contender's process, under the command `wrapper`."""
    with subprocess.Popen(
        [*wrapper, str(programs / "calls_benchmark"), contender, address],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run(case: Case, steps: int) -> Cost:
            assert process.stdin is not None and process.stdout is not None
            print(case.name, steps, file=process.stdin, flush=True)
            if not select.select([process.stdout], [], [], 120)[0]:
                raise SystemExit(f"{contender} hangs in {case.name}")
            report = process.stdout.readline().split()
            if not report:
                raise SystemExit(f"{contender} failed in {case.name}")
            return Cost(*(int(word) / 1e9 for word in report))

        try:
            yield run
        finally:
            process.kill()
