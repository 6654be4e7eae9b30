"""The executors behind --jobs and --scheduler."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

from tdq.cli.flags import Workers
from tdq.extras import require


def executor_for(workers: Workers) -> AbstractContextManager[Executor | None]:
    if workers.jobs and workers.scheduler:
        raise ValueError("give one of --jobs and --scheduler")
    if workers.scheduler is not None:
        return _dask_cluster(workers.scheduler)
    return _process_pool(workers.jobs) if workers.jobs and workers.jobs > 1 else nullcontext()


def _process_pool(jobs: int) -> Executor:
    # Workers keep the caller's thread count, so that results are the same. Their idle threads must
    # then not spin on each other's cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent)


@contextmanager
def _dask_cluster(address: str) -> Iterator[Executor]:
    with require("distributed", "dask").Client(address) as client:
        yield client.get_executor(pure=False)


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
