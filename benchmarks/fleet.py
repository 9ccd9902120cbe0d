"""Puts the preset, built-in retry and a bare channel through a fleet's troubles."""

import itertools
import json
import pathlib
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from matplotlib.figure import Figure

import harness
import plots
from runs import Call, Run, draw_over_time, milliseconds, percent_ok
from stage import Config, Stage, crash, drain, freeze, set_mood, target_of

PROGRAMS, PLOTS = (pathlib.Path(word) for word in sys.argv[1:3])
# "ours" is the preset on a method that is declared safe to repeat, and
# "undeclared" the preset on one that is not.
CONTENDERS = ("built-in", "ours", "bare", "undeclared")
RETRYING = CONTENDERS[:2]
BALANCERS = ("pick_first", "round_robin")
Case = tuple[object, ...]
Results = dict[Case, dict[str, Run]]


def config_for(contender: str, balancer: str = "pick_first", stalls: bool = False) -> Config:
    """The preset, with an attempt timeout if backends stall."""
    policy: Config = {
        "maxAttempts": 5,
        "initialBackoff": "0.1s",
        "maxBackoff": "5s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    config: Config = {"loadBalancingConfig": [{balancer: {}}]}
    if contender == "built-in":
        config["methodConfig"] = [{"name": [{}], "retryPolicy": policy}]
    elif contender != "bare":
        config["preset"] = "recommended"
    if contender == "ours":
        policy.update(jitter={"reduce": 1}, perAttemptRecvTimeout="0.25s")
        entry: Config = {"retryPolicy": policy} if stalls else {"idempotent": True}
        config["methodConfig"] = [{"name": [{}], **entry}]
    return config


def measure(
    play: Callable[..., Run],
    cases: Sequence[Case],
    at_once: int,
    contenders: Sequence[str] = RETRYING,
) -> Results:
    """Calls `play(stage, contender, *case)` for each contender and case."""

    def one(job: tuple[Case, str]) -> Run:
        with Stage(PROGRAMS) as stage:
            return play(stage, job[1], *job[0])

    jobs = list(itertools.product(cases, contenders))
    with ThreadPoolExecutor(at_once) as pool:
        runs = dict(zip(jobs, pool.map(one, jobs)))
    return {case: {name: runs[case, name] for name in contenders} for case in cases}


def report(results: Results, columns: dict[str, Callable[[Run], object]]) -> None:
    harness.print_header("case", "contender", *columns)
    for case, runs in results.items():
        for name, run in runs.items():
            cells = (column(run) for column in columns.values())
            harness.print_row([", ".join(map(str, case)), name, *cells])


def plot(name: str, results: Results, *cases: Case) -> None:
    figure = Figure(figsize=(8, 2.8))
    row = figure.subplots(1, len(cases), sharey=True, squeeze=False)[0]
    for axes, case in zip(row, cases):
        runs = results[case]
        named = {"built-in": runs["built-in"], "preset": runs["ours"]}
        draw_over_time(axes, named, percent_ok)
        axes.set(title=", ".join(word for word in case if isinstance(word, str)), ylim=(-5, 105))
    row[0].set_ylabel("Calls that succeed, %")
    row[-1].legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    plots.save(figure, PLOTS, name)


def between(run: Run, start: float, end: float = float("inf")) -> list[Call]:
    return [call for call in run.calls if start <= call.start < end]


def attempts_a_call(run: Run) -> str:
    return run.load() if "attempts" in run.facts else ""


def first_success(run: Run) -> str:
    """Seconds from the server being ready."""
    ends = (c.start + c.latency for c in run.calls if c.ok and c.start > 2.1)
    return f"{min(ends, default=float('inf')) - run.facts['ready']:.2f}"


SICK_COLUMNS: dict[str, Callable[[Run], object]] = {
    "successes once sick, %": lambda run: f"{percent_ok(between(run, 2)):.2f}",
    "attempts a call": attempts_a_call,
}


def sick() -> None:
    def play(stage: Stage, contender: str, mood: str, balancer: str, rate: int) -> Run:
        addresses = [stage.reserve() for _ in range(3)]
        first, *_ = [stage.backend(address) for address in addresses]
        client = stage.client(
            contender,
            config_for(contender, balancer, stalls=mood in ("stalls", "frozen")),
            target=target_of(addresses),
            rate=rate,
            seconds=122 if rate == 5 else 22,
            timeout="1s" if mood == "stalls past the deadline" else "5s",
        )
        stage.wait_until(2)
        freeze(first) if mood == "frozen" else set_mood(first, mood.split()[0])
        return stage.finish(client)

    moods = ("stalls", "frozen", "stalls past the deadline")
    quiet = list(itertools.product(("fails", *moods), BALANCERS, [5]))
    report(measure(play, quiet, 16), SICK_COLUMNS)
    results = measure(play, list(itertools.product(["fails"], BALANCERS, [300])), 4, CONTENDERS)
    results |= measure(play, list(itertools.product(moods, BALANCERS, [300])), 6)
    report(results, SICK_COLUMNS)
    plot("sick", results, ("fails", "pick_first", 300), ("frozen", "round_robin", 300))


def cluster() -> None:
    def play(stage: Stage, contender: str, role: str, balancer: str) -> Run:
        members = stage.etcd_cluster()
        if role == "follower":
            members.reverse()
        client = stage.client(
            contender,
            config_for(contender, balancer, stalls=True),
            target=target_of([address for address, _ in members]),
            method="/etcdserverpb.KV/Range",
            rate=100,
            seconds=22,
            timeout="5s",
        )
        stage.wait_until(2)
        freeze(members[0][1])
        return stage.finish(client)

    results = measure(play, list(itertools.product(("follower", "leader"), BALANCERS)), 4)
    report(results, SICK_COLUMNS)
    plot("cluster", results, ("follower", "round_robin"), ("leader", "pick_first"))


def stop_for(stage: Stage, contender: str, route: str, rate: int, down: int) -> Run:
    """Kills the server at second 2, and starts it again `down` seconds later."""
    address = stage.reserve()
    backend = stage.backend(address)
    target = stage.reach(address, route)
    client = stage.client(
        contender, config_for(contender), target=target, rate=rate, seconds=down + 8
    )
    stage.wait_until(2)
    crash(backend)
    stage.wait_until(2 + down)
    stage.backend(address)
    ready = stage.now()
    run = stage.finish(client)
    run.facts["ready"] = ready
    return run


def restarts() -> None:
    def gracefully(stage: Stage, contender: str, route: str) -> Run:
        address = stage.reserve()
        backend = stage.backend(address)
        target = stage.reach(address, route)
        client = stage.client(contender, config_for(contender), target=target, rate=300, seconds=22)
        for restart in range(10):
            stage.wait_until(2 + 2 * restart)
            drain(backend)
            stage.wait_until(2.5 + 2 * restart)
            backend = stage.backend(address)
        return stage.finish(client)

    losses: dict[str, Callable[[Run], object]] = {
        "calls": lambda run: len(run.calls),
        "failed": lambda run: sum(not call.ok for call in run.calls),
    }
    routes = ("direct", "nginx", "HAProxy")
    results = measure(stop_for, list(itertools.product(routes, (2, 50), [4])), 12, CONTENDERS)
    report(results, {**losses, "first success after ready, s": first_success})
    plot("proxy", results, ("direct", 50, 4), ("nginx", 50, 4))
    report(measure(gracefully, [("direct",), ("nginx",)], 2), losses)


def outage() -> None:
    def late(run: Run, percentile: float) -> str:
        return f"{milliseconds(between(run, 13, 60), percentile):.1f}"

    results = measure(stop_for, [("direct", 250, 60), ("nginx", 250, 60)], 4, CONTENDERS)
    report(
        results,
        {
            "attempts for each call in it": lambda run: attempts_a_call(run)
            and f"{1 + (run.facts['attempts'] - len(run.calls)) / len(between(run, 2, 62)):.4f}",
            "p50 after the hold, ms": lambda run: late(run, 50),
            "p99.9, ms": lambda run: late(run, 99.9),
            "first success after ready, s": first_success,
            "successes 4 to 5 s after ready, %": lambda run: round(
                percent_ok(between(run, run.facts["ready"] + 4, run.facts["ready"] + 5)), 1
            ),
        },
    )
    plot("outage", results, *results)


def spike() -> None:
    def play(stage: Stage, contender: str) -> Run:
        address = stage.reserve()
        backend = stage.backend(address)
        set_mood(backend, "queues")
        config = config_for("ours" if contender == "holding breaker" else contender)
        if contender == "holding breaker":
            config["circuitBreaker"] = {"failureRatio": 0.95}
        load = {"rate": 350, "seconds": 15, "spike_rate": 1000, "timeout": "10s"}
        run = stage.finish(stage.client(contender, config, target=address, **load))
        run.facts["attempts"] = set_mood(backend, "queues")[0]
        return run

    results = measure(play, [()], 1, (*CONTENDERS, "holding breaker"))
    report(
        results,
        {
            "successes, %": lambda run: f"{percent_ok(run.calls):.1f}",
            "attempts a call": attempts_a_call,
        },
    )
    plot("spike", results, ())


def first_call() -> None:
    def play(stage: Stage, contender: str) -> Run:
        address = stage.reserve()
        stage.backend(address)
        config = config_for(contender)
        return stage.finish(stage.client(contender, config, target=address, new_channels=300))

    report(
        measure(play, [()], 1, ("bare", "ours", "undeclared")),
        {f"p{p}, ms": lambda run, p=p: f"{milliseconds(run.calls, p):.2f}" for p in (50, 90)},
    )


LATENCY_COLUMNS: dict[str, Callable[[Run], object]] = {
    "calls": lambda run: len(run.calls),
    "failed": lambda run: sum(not call.ok for call in run.calls),
    "p99.9, ms": lambda run: f"{milliseconds(run.calls, 99.9):.1f}",
    "slowest, ms": lambda run: f"{1000 * max(call.latency for call in run.calls):.0f}",
}


def failover() -> None:
    def play(stage: Stage, contender: str, server: str, fate: str) -> Run:
        flags: dict[str, object] = {"rate": 300, "seconds": 10, "timeout": "5s"}
        if server == "etcd":
            # Both are followers, so the cluster itself carries on.
            _, (primary, process), (standby, _) = stage.etcd_cluster()
            flags["method"] = "/etcdserverpb.KV/Range"
        else:
            primary, standby = stage.reserve(), stage.reserve()
            process, _ = stage.backend(primary), stage.backend(standby)
        if contender == "ours":
            flags.update(target=primary, failover=standby)
        else:
            flags.update(target=target_of([primary, standby]))
        client = stage.client(contender, config_for(contender, stalls=fate == "frozen"), **flags)
        stage.wait_until(2)
        if fate == "fails":
            set_mood(process, fate)
        else:
            (freeze if fate == "frozen" else crash)(process)
        return stage.finish(client)

    fates = ("killed", "frozen", "fails")
    report(measure(play, [("echo", fate) for fate in fates], 3), LATENCY_COLUMNS)
    report(measure(play, [("etcd", fate) for fate in fates[:2]], 2), LATENCY_COLUMNS)


def leader() -> None:
    def play(stage: Stage, contender: str) -> Run:
        addresses = [stage.reserve() for _ in range(3)]
        members = [stage.backend(address) for address in addresses]

        def elect(turn: int) -> None:
            chosen = turn % 3
            set_mood(members[chosen], "healthy")
            for other in {0, 1, 2} - {chosen}:
                set_mood(members[other], f"follows {addresses[chosen]}")

        elect(0)
        flags = {"target": addresses[0], "failover": ",".join(addresses[1:])}
        client = stage.client(contender, config_for("undeclared"), rate=300, seconds=20, **flags)
        for second in range(1, 20):
            stage.wait_until(second)
            elect(second)
        run = stage.finish(client)
        run.facts["runs"] = sum(set_mood(member, "healthy")[1] for member in members)
        return run

    report(
        measure(play, [()], 1, ("in turn", "ours")),
        {**LATENCY_COLUMNS, "runs": lambda run: run.facts["runs"], "attempts": attempts_a_call},
    )


def shedding() -> None:
    def play(stage: Stage, contender: str) -> Run:
        address = stage.reserve()
        backend = stage.backend(address)
        set_mood(backend, "sheds")
        config = config_for(contender)
        if contender == "ours":
            config["adaptiveThrottling"] = {}
        client = stage.client(contender, config, target=address, rate=1000, seconds=20)
        stage.wait_until(20)
        attempts, successes = set_mood(backend, "sheds")
        run = stage.finish(client)
        run.facts.update(received=attempts / 2000, done=successes / 2000)
        return run

    report(
        measure(play, [()], 1),
        {
            "received / capacity": lambda run: f"{run.facts['received']:.2f}",
            "done / capacity": lambda run: f"{run.facts['done']:.2f}",
        },
    )


def chain() -> None:
    def play(stage: Stage, contender: str) -> Run:
        config = config_for(contender)
        addresses = [stage.reserve() for _ in range(3)]
        last = stage.backend(addresses[-1])
        set_mood(last, "fails")
        for address, following in itertools.pairwise(addresses):
            stage.backend(address, contender, json.dumps(config), following)
        run = stage.finish(stage.client(contender, config, target=addresses[0], timeout="100s"))
        run.facts["reached"] = set_mood(last, "fails")[0]
        return run

    report(
        measure(play, [()], 2),
        {
            "attempts at the last service": lambda run: run.facts["reached"],
            "seconds": lambda run: f"{run.calls[0].latency:.1f}",
        },
    )


def flaky() -> None:
    def play(stage: Stage, contender: str) -> Run:
        addresses = [stage.reserve() for _ in range(3)]
        backends = [stage.backend(address) for address in addresses]
        for backend in backends:
            set_mood(backend, "flaky")
        config = config_for(contender, "round_robin")
        target = target_of(addresses)
        run = stage.finish(stage.client(contender, config, target=target, rate=1000, seconds=20))
        run.facts["attempts"] = sum(set_mood(backend, "flaky")[0] for backend in backends)
        return run

    report(
        measure(play, [()], 1),
        {
            "successes, %": lambda run: f"{percent_ok(run.calls):.3f}",
            "attempts a call": attempts_a_call,
            "times that it held": lambda run: run.facts.get("holds", ""),
        },
    )


if __name__ == "__main__":
    troubles = (sick, cluster, restarts, outage, spike, first_call, failover, leader)
    for part in (*troubles, shedding, chain, flaky):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            print(f"\n## {part.__name__}")
            part()
