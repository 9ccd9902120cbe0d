"""Puts each scenario of `grpc-retry simulate` beside the same on real servers."""

import json
import pathlib
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import harness
from runs import Run, percent_ok
from stage import Config, Stage, crash, set_mood, target_of

PROGRAMS = pathlib.Path(sys.argv[1])
PRESET: Config = {"preset": "recommended", "methodConfig": [{"name": [{}], "idempotent": True}]}
HEDGED: Config = {
    "methodConfig": [{"name": [{}], "hedgingPolicy": {"maxAttempts": 2, "hedgingDelay": "20ms"}}]
}
PLAIN: Config = {
    "methodConfig": [
        {
            "name": [{}],
            "retryPolicy": {
                "maxAttempts": 3,
                "initialBackoff": "0.1s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ]
}
# The client's flags, which match the defaults of the command.
LOADS: dict[str, dict[str, int]] = {
    "flaky": {"rate": 1000, "seconds": 20},
    "restart": {"rate": 50, "seconds": 12},
    "outage": {"rate": 100, "seconds": 120},
    "slow-tail": {"rate": 1000, "seconds": 10},
    "spike": {"rate": 350, "seconds": 15, "spike_rate": 1000},
    "sick-backend": {"rate": 300, "seconds": 22},
}
MOODS = {"flaky": "flaky", "slow-tail": "slow", "spike": "queues"}
SECONDS_DOWN = {"restart": 4, "outage": 60}
# gRPC reconnects at random times, so these scenarios take the mean of many runs.
RUNS_WITH_A_RECONNECTION = 16


def run_for_real(stage: Stage, scenario: str, config: Config) -> Run:
    addresses = [stage.reserve() for _ in range(3 if scenario == "sick-backend" else 1)]
    first, *_ = [stage.backend(address) for address in addresses]
    set_mood(first, MOODS.get(scenario, "healthy"))
    client = stage.client(
        "ours", config, target=target_of(addresses), timeout="10s", **LOADS[scenario]
    )
    stage.wait_until(2)
    if scenario == "sick-backend":
        set_mood(first, "fails")
    if scenario in SECONDS_DOWN:
        crash(first)
        stage.wait_until(2 + SECONDS_DOWN[scenario])
        stage.backend(addresses[0])
    return stage.finish(client)


def simulate(stage: Stage, config: Config, *flags: str) -> tuple[float, float]:
    """Returns the success rate, and the attempts for each call."""
    file = pathlib.Path(stage.folder, "config.json")
    file.write_text(json.dumps(config))
    command = [PROGRAMS / "../tools/grpc-retry", "simulate", "--json", *flags]
    figures = json.loads(subprocess.check_output([*command, file, "/echo.Echo/Unary"]))
    return figures["successRate"], figures["attemptsPerCall"]


def compare(scenario: str, name: str, config: Config) -> None:
    runs = RUNS_WITH_A_RECONNECTION if scenario in SECONDS_DOWN else 1

    def run(index: int) -> Run:
        time.sleep(index / 2)  # Their servers do not all start at once.
        with Stage(PROGRAMS) as stage:
            return run_for_real(stage, scenario, config)

    with ThreadPoolExecutor(runs) as pool:
        real = list(pool.map(run, range(runs)))
    rates = [percent_ok(each.calls) for each in real]
    with Stage(PROGRAMS) as stage:
        successes, attempts = simulate(stage, config, "--scenario", scenario)
        start = time.monotonic()
        simulate(stage, config, "--scenario", scenario, "--calls", "1000000")
        speed = 1e6 / (time.monotonic() - start)
    harness.print_row(
        [
            scenario,
            name,
            f"{statistics.mean(rates):.2f} / {100 * successes:.2f}",
            f"{min(rates):.1f} to {max(rates):.1f}",
            f"{statistics.mean(float(each.load()) for each in real):.3f} / {attempts:.3f}",
            f"{speed:,.0f}",
        ]
    )


def main() -> None:
    harness.print_header(
        "scenario",
        "config",
        "successes, %: real / simulated",
        "single real runs",
        "attempts a call",
        "calls a second",
    )
    for scenario in sys.argv[2:] or LOADS:
        compare(scenario, "preset", PRESET)
        if scenario == "slow-tail":
            compare(scenario, "hedged", HEDGED)
        else:
            compare(scenario, "three attempts", PLAIN)


if __name__ == "__main__":
    main()
