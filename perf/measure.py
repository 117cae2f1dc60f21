"""Timing, and the rows of the table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

# Reports the wall time and the peak of the command's largest process. A fresh interpreter does the waiting,
# since a child starts with its parent's peak.
_WATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
done.returncode and sys.exit(done.stdout + done.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def side_by_side(*jobs: Callable[[], object], rounds: int = 5, warm: bool = True) -> list[float]:
    """Return each job's median seconds. They take turns, so that a busy moment costs all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + warm):
        for job, seconds in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            seconds.append(time.perf_counter() - started)
    return [statistics.median(seconds[warm:]) for seconds in times]


def process(*arguments: object, cwd: str | None = None) -> tuple[float, float]:
    """Return a command's seconds and peak megabytes."""
    output = subprocess.check_output([sys.executable, "-c", _WATCH, *map(str, arguments)], cwd=cwd, text=True)
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def row(
    what: str, ours: float | str, megabytes: float | None = None, baseline: str = "", theirs: float | None = None
) -> None:
    cells = [what, ours if isinstance(ours, str) else duration(ours), f"{megabytes:.0f}" if megabytes else ""]
    cells += [f"{baseline}: {duration(theirs)}", f"{theirs / float(ours):.1f}×"] if theirs else [baseline, ""]
    print(f"| {' | '.join(cells)} |", flush=True)


def command_row(what: str, *arguments: object, cwd: str | None = None) -> None:
    row(what, *process("flowiid", *arguments, cwd=cwd))
