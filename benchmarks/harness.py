"""What the benchmark scripts share."""

import contextlib
import pathlib
import subprocess
from collections.abc import Iterable, Iterator


def output(*command: object) -> str:
    """Runs a program that must succeed, and returns what it printed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=600)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


@contextlib.contextmanager
def server(programs: pathlib.Path, *arguments: str) -> Iterator[str]:
    """Runs the benchmarks' server, and gives its address."""
    with subprocess.Popen(
        [programs / "server", *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print_row("---" for _ in titles)
