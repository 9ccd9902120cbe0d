"""Prints what compare.py measured, as Markdown. Empty columns are left out."""

from typing import NamedTuple

import harness
from instructions import Counts
from timing import Clock, Timing
from worker import BASELINE, Case, Lineup

# Cells by column title.
Row = dict[str, str]


class Results(NamedTuple):
    lineup: Lineup
    timings: dict[Case, Timing]
    counts: Counts

    def time_ratio(self, case: Case, contender: str, *clocks: Clock) -> str:
        if case not in self.timings or contender not in self.lineup[case]:
            return ""
        ratios = (self.timings[case].ratio(contender, clock) for clock in clocks)
        cells = (f"{ratio.median:.2f} ±{ratio.half_width:.2f}" for ratio in ratios)
        return " / ".join(cells).replace("±0.", "±.")

    def baseline_time(self, case: Case, clock: Clock) -> str:
        if case not in self.timings:
            return ""
        return f"{1e6 * self.timings[case].baseline_seconds(clock):.0f}"

    def count_ratio(self, case: Case, contender: str) -> str:
        if case not in self.counts.get(contender, {}):
            return ""
        return f"{self.counts[contender][case] / self.counts[BASELINE][case]:.2f}"

    def baseline_count(self, case: Case) -> str:
        if case not in self.counts.get(BASELINE, {}):
            return ""
        return f"{self.counts[BASELINE][case] / 1000:.0f}k"


def label(case: Case) -> str:
    return ", ".join(case.name.split("/")[1:3])


def print_table(title: str, rows: dict[str, Row]) -> None:
    titles = dict.fromkeys(column for row in rows.values() for column in row)
    columns = [c for c in titles if any(row.get(c) for row in rows.values())]
    if not columns:
        return
    harness.print_header(title, *columns)
    for name, row in rows.items():
        harness.print_row([name, *(row.get(column, "") for column in columns)])


def print_unary(results: Results) -> None:
    names = (name for each in results.lineup.values() for name in each)
    contenders = [name for name in dict.fromkeys(names) if name != BASELINE]
    rows = {
        label(case): {
            "built-in, µs": results.baseline_time(case, "cpu"),
            **{c: results.time_ratio(case, c, "cpu") for c in contenders},
            "built-in, instr.": results.baseline_count(case),
            **{f"{c}, instr.": results.count_ratio(case, c) for c in contenders},
        }
        for case in results.lineup
    }
    print_table("Client CPU for a call", rows)


def print_throughput(results: Results) -> None:
    for case, contenders in results.lineup.items():
        rows = {
            name: {
                "Wall time": results.time_ratio(case, name, "wall"),
                "Client CPU": results.time_ratio(case, name, "cpu"),
            }
            for name in contenders
            if name != BASELINE
        }
        print_table(f"A call: {label(case)}", rows)


def print_streams(results: Results) -> None:
    rows: dict[str, Row] = {}
    for case in results.lineup:
        shape = " ".join(case.name.split("/")[3:])
        row = rows.setdefault(label(case), {})
        row[shape] = results.time_ratio(case, "ours", "wall", "cpu")
        row[f"{shape}, instr."] = results.count_ratio(case, "ours")
    print_table("Wall time / client CPU for a message", rows)
