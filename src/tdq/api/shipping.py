"""Gets one large job to the workers of any executor, once each.

An executor only knows tasks, and would send the model with every one. Workers have to share the
output folder anyway, so the job goes there, and a task carries its path and its hash.
"""

import hashlib
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tdq.api.pickling import dumps

# Enough to keep a large cluster busy, and a bound on the samples in memory.
_MOST_IN_FLIGHT = 256
_MOST_BYTES_IN_FLIGHT = 256 << 20

_lock = threading.Lock()
_idle: dict[str, list[Callable[[Any], Any]]] = {}


def run_all(
    executor: Executor,
    job: Callable[[Any], Any],
    path: Path,
    items: Iterable[Any],
    take: Callable[[Any], None],
) -> None:
    """Call take(job(item)) for each item, in order. On failure, what is running ends first."""
    digest = ""
    running: deque[tuple[Future[Any], int]] = deque()
    try:
        for item in items:
            if not digest:
                path.write_bytes(pickled := dumps(job))
                digest = hashlib.sha256(pickled).hexdigest()
                del pickled
            payload = dumps(item)
            running.append((executor.submit(_run_one, str(path), digest, payload), len(payload)))
            while running and (running[0][0].done() or _is_full(running)):
                take(running[0][0].result())
                running.popleft()
        while running:
            take(running[0][0].result())
            running.popleft()
    finally:
        for future in [future for future, _ in running if not future.cancel()]:
            future.exception()
        _idle.pop(digest, None)  # one step, and a Ctrl-C could leave the lock taken


def _is_full(running: deque[tuple[Future[Any], int]]) -> bool:
    return len(running) >= _MOST_IN_FLIGHT or (
        len(running) > 16 and sum(size for _, size in running) > _MOST_BYTES_IN_FLIGHT
    )


def _run_one(path: str, digest: str, payload: bytes) -> Any:
    # OpenMP hangs in a forked process on any thread that had used it, but not on a new one.
    with ThreadPoolExecutor(1) as fresh:
        return fresh.submit(_run_here, path, digest, payload).result()


def _run_here(path: str, digest: str, payload: bytes) -> Any:
    with _lock:
        if digest not in _idle:
            _idle.clear()  # a worker keeps only its latest job
        copies = _idle.setdefault(digest, [])
        job = copies.pop() if copies else None
    job = job or _load(Path(path), digest)  # a worker with several threads has a copy for each
    try:
        return job(pickle.loads(payload))
    finally:
        copies.append(job)


def _load(path: Path, digest: str) -> Any:
    if not path.exists():
        raise ValueError(
            f"a worker cannot see {path.parent}: workers must share that folder, under the same "
            "path."
        )
    pickled = path.read_bytes()
    if hashlib.sha256(pickled).hexdigest() != digest:
        raise ValueError(f"{path} was changed while the batch ran: run the batch again.")
    return pickle.loads(pickled)
