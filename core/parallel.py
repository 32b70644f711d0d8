"""Independent parts of a computation, run on this machine or on a Dask cluster."""

import os
import socket
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, Literal, TypeVar

from voxelsight import __version__
from voxelsight.core.errors import InputError, VoxelsightError
from voxelsight.core.progress import Progress, silent

Part = TypeVar("Part")
Value = TypeVar("Value")
Locally = Literal["serial", "threads", "processes"]

SCHEDULER_VARIABLE = "VOXELSIGHT_SCHEDULER"
_CONNECT_SECONDS = 10


def configured_scheduler() -> str | None:
    """The address that the dashboard was started with, if any."""
    return os.environ.get(SCHEDULER_VARIABLE) or None


def run_parts(
    work: Callable[[Part], Value],
    parts: Sequence[Part],
    progress: Progress = silent,
    step: str = "Working",
    scheduler: str | None = None,
    locally: Locally = "serial",
) -> list[Value]:
    """Return ``[work(part) for part in parts]``.

    Parameters
    ----------
    work : callable
        Picklable, such as a `functools.partial` that holds the data common to all parts. It
        must give the same value if run twice, as happens when a worker dies.
    scheduler : str, optional
        A Dask scheduler's address, such as ``tcp://10.0.0.1:8786``.
    locally : str
        How to use this machine's cores when there is no scheduler.
    """
    values = dict(finished_parts(work, parts, progress, step, scheduler, locally))
    return [values[number] for number in range(len(parts))]


def finished_parts(
    work: Callable[[Part], Value],
    parts: Sequence[Part],
    progress: Progress = silent,
    step: str = "Working",
    scheduler: str | None = None,
    locally: Locally = "serial",
) -> Iterator[tuple[int, Value]]:
    """As `run_parts`, but yield each part's position and value as soon as it is done."""
    progress(0, f"{step} (0 of {len(parts):,} parts)")
    if scheduler and parts:
        finished = _on_cluster(work, parts, scheduler, progress)
    else:
        finished = _on_this_machine(work, parts, locally)
    for n_done, numbered in enumerate(finished, 1):
        yield numbered
        progress(n_done / len(parts), f"{step} ({n_done:,} of {len(parts):,} parts)")


def _on_this_machine(
    work: Callable[[Part], Value], parts: Sequence[Part], locally: Locally
) -> Iterator[tuple[int, Value]]:
    if locally == "serial" or len(parts) < 2:
        yield from enumerate(map(work, parts))
        return
    from joblib import Parallel, delayed
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        pool = Parallel(n_jobs=-1, prefer=locally, return_as="generator")
        yield from enumerate(pool(delayed(work)(part) for part in parts))


def _on_cluster(
    work: Callable[[Part], Value], parts: Sequence[Part], scheduler: str, progress: Progress
) -> Iterator[tuple[int, Value]]:
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm.addressing import get_address_host_port
        from distributed.comm.core import CommClosedError
    except ImportError as error:
        raise VoxelsightError(
            'A cluster needs Dask. In the checkout, run: pip install ".[cluster]"'
        ) from error
    try:
        # Dask itself would keep trying for half a minute.
        socket.create_connection(get_address_host_port(scheduler), _CONNECT_SECONDS).close()
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` "
            "printed, such as tcp://10.0.0.1:8786."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        progress(0, "Waiting for the cluster's workers")
        # As a task's result, not scattered data, it is sent once and outlives a lost worker.
        shared = client.submit(_Parcel(work).arrive, pure=False)
        futures = [client.submit(_Parcel(part).pass_to, shared, pure=False) for part in parts]
        numbers = {future.key: number for number, future in enumerate(futures)}
        try:
            for future in as_completed(futures, loop=client.loop):
                yield numbers[future.key], future.result()
        except (CancelledError, CommClosedError) as error:
            raise VoxelsightError(
                f"The scheduler at {scheduler} was lost. Start it again, and repeat the command."
            ) from error
        except KilledWorker as error:
            raise VoxelsightError(
                "Several workers in turn died on one part of the work. Give them more memory."
            ) from error


class _Parcel:
    """A value on its way to a worker. Bare, a tuple or a list would be read as a graph of tasks."""

    def __init__(self, content: Any) -> None:
        self._content, self._version = content, __version__

    def arrive(self) -> "_Parcel":
        return self

    def pass_to(self, work: "_Parcel") -> Any:
        if self._version != __version__:
            raise VoxelsightError(
                f"A worker has Voxelsight {__version__}, not {self._version}. Install the same."
            )
        return work._content(self._content)
