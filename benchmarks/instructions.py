"""Counts the client's instructions for a call or a message, under Callgrind.

Virtual machines often have no hardware counters. Callgrind needs none, but it
leaves out the kernel, and runs one thread at a time.
"""

import concurrent.futures
import os
import pathlib
import re
import tempfile

import harness
import worker
from worker import Case, Lineup, Worker

# By contender.
Counts = dict[str, dict[Case, float]]


def count_round(run: Worker, folder: pathlib.Path, case: Case, steps: int) -> int:
    run(case, steps)
    (dump,) = folder.glob("counts.*")
    total = re.search(rb"^totals: (\d+)", dump.read_bytes(), re.MULTILINE)
    assert total is not None
    dump.unlink()
    return int(total[1])


def count_case(run: Worker, folder: pathlib.Path, case: Case) -> float:
    """Subtracts a short round from a long one, which cancels all start-up."""
    few, many = case.least_steps, 3 * case.least_steps
    _warm_up, short, long = (
        count_round(run, folder, case, steps) for steps in (few, few, many)
    )
    return (long - short) / ((many - few) * case.units_per_step)


def count_contender(
    programs: pathlib.Path, contender: str, lineup: Lineup
) -> dict[Case, float]:
    cases = [case for case in lineup if contender in lineup[case]]
    # Retries start threads that would then poll for the other cases' calls.
    cases.sort(key=lambda case: "fail-twice" in case.name)
    with tempfile.TemporaryDirectory() as folder, harness.server(programs) as address:
        callgrind = [
            "valgrind",
            "--quiet",
            "--tool=callgrind",
            "--vgdb=no",
            "--dump-before=FlushReport",
            f"--callgrind-out-file={folder}/counts",
        ]
        with worker.start(programs, contender, address, callgrind) as run:
            return {case: count_case(run, pathlib.Path(folder), case) for case in cases}


def measure(programs: pathlib.Path, lineup: Lineup) -> Counts:
    contenders = sorted({name for names in lineup.values() for name in names})
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = pool.map(lambda c: count_contender(programs, c, lineup), contenders)
        return dict(zip(contenders, counts))
