"""A progress bar on a terminal, and nothing anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_SECONDS = 0.5  # quick work shows no bar, and does not pay for importing one


@contextmanager
def progress(unit: str, total: int = 0) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. A total of 0 is an unknown one."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda: None
        return
    show_at = time.monotonic() + _PATIENCE_SECONDS
    done = 0
    update: Callable[[int], None] | None = None

    def step() -> None:
        nonlocal done, update, show_at
        done += 1
        if time.monotonic() >= show_at:
            update = update or _open_bar(stack, unit, total)
            update(done)
            show_at = time.monotonic() + 0.1

    with ExitStack() as stack:
        yield step


def _open_bar(stack: ExitStack, unit: str, total: int) -> Callable[[int], None]:
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        unit,
        progress.TimeRemainingColumn(),
    )
    # No thread of its own, which a process pool could fork in the middle of a write.
    bar = progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = stack.enter_context(bar).add_task(unit, total=total or None)
    return lambda done: bar.update(task, completed=done, refresh=True)
