"""Progress on standard error: a bar in a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_LOG_EVERY_SECONDS = 15


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, note="")`."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    started = logged = time.monotonic()
    first = done
    text = "{task.description}", "{task.fields[status]}"
    columns = TextColumn(text[0], markup=False), BarColumn(), TextColumn(text[1], markup=False)
    bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True)
    task = bar.add_task(label, total=total, completed=done, status="")
    terminal = sys.stderr.isatty()

    def advance(amount: int = 1, note: str = "") -> None:
        nonlocal done, logged
        done += amount
        now = time.monotonic()
        if now - logged < (0.1 if terminal else _LOG_EVERY_SECONDS):
            return
        logged = now
        left = timedelta(seconds=round((now - started) / max(done - first, 1) * max(total - done, 0)))
        status = f"{done}/{total}  {note + '  ' if note else ''}{left} left"
        if terminal:
            bar.update(task, completed=done, status=status, refresh=True)
        else:
            say(f"{label}: {status}")

    if terminal:
        with bar:
            yield advance
    else:
        yield advance
