"""Times the contenders in short alternating rounds, and works out the ratios.

A process can be lucky in its memory layout. So the rounds are split into passes,
and each pass has new processes.
"""

import collections
import contextlib
import itertools
import math
import pathlib
import random
import statistics
from typing import Literal, NamedTuple

import harness
import worker
from worker import BASELINE, Case, Cost, Lineup, Worker

PASSES = 6
ROUND_SECONDS = 0.010
# Student's t for 95%, by degrees of freedom.
STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 8: 2.31, 11: 2.20, 23: 2.07}

Clock = Literal["wall", "cpu"]
Round = dict[str, Cost]


class Ratio(NamedTuple):
    median: float
    half_width: float


class Timing(NamedTuple):
    """One case's rounds, by pass."""

    units_per_round: int
    passes: list[list[Round]]

    def baseline_seconds(self, clock: Clock) -> float:
        """For one call or message."""
        rounds = itertools.chain(*self.passes)
        costs: list[float] = [getattr(one[BASELINE], clock) for one in rounds]
        return statistics.median(costs) / self.units_per_round

    def ratio(self, contender: str, clock: Clock) -> Ratio:
        """The median of the rounds' ratios to the baseline.

        A pass's rounds share their processes and are not independent, so the 95%
        interval comes from the spread of the passes' medians.
        """
        ratios = [
            [getattr(r[contender], clock) / getattr(r[BASELINE], clock) for r in rounds]
            for rounds in self.passes
        ]
        error = statistics.stdev(map(statistics.median, ratios)) / len(ratios) ** 0.5
        student = STUDENT[max(key for key in STUDENT if key < len(ratios))]
        return Ratio(statistics.median(itertools.chain(*ratios)), student * error)


def steps_for_a_round(run: Worker, case: Case) -> int:
    steps = case.least_steps
    for _ in range(2):
        seconds = min(run(case, steps).wall for _ in range(2))
        steps = max(case.least_steps, round(steps * ROUND_SECONDS / seconds))
        if steps == case.least_steps and seconds < 5 * ROUND_SECONDS:
            break
    return steps


def run_round(workers: dict[str, Worker], case: Case, steps: int) -> Round:
    order = random.sample(list(workers), len(workers))
    return {contender: workers[contender](case, steps) for contender in order}


def batches(lineup: Lineup) -> list[list[Case]]:
    """Groups the cases that may share processes.

    Callbacks and retries start threads that then poll for other calls too. So
    only cases that differ in nothing but size and number of streams share.
    """
    groups = collections.defaultdict(list)
    for case in lineup:
        groups[tuple(case.name.split("/")[:3])].append(case)
    return list(groups.values())


def measure(
    programs: pathlib.Path,
    lineup: Lineup,
    wrapper: list[str],
    rounds_per_pass: int,
    scale: float,
) -> dict[Case, Timing]:
    passes = max(2, round(PASSES * scale))
    rounds = math.ceil(rounds_per_pass * PASSES * scale / passes)
    steps: dict[Case, int] = {}
    results: dict[Case, list[list[Round]]] = {case: [] for case in lineup}
    with harness.server(programs) as address:
        for batch in batches(lineup) * passes:
            with contextlib.ExitStack() as stack:
                workers = {
                    name: stack.enter_context(
                        worker.start(programs, name, address, wrapper)
                    )
                    for name in lineup[batch[0]]
                }
                for case in batch:
                    if case not in steps:
                        steps[case] = steps_for_a_round(workers[BASELINE], case)
                    run_round(workers, case, steps[case])  # A warm-up.
                    results[case].append(
                        [run_round(workers, case, steps[case]) for _ in range(rounds)]
                    )
    return {
        case: Timing(steps[case] * case.units_per_step, results[case])
        for case in lineup
    }
