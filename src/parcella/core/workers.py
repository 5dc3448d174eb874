"""A Dask cluster, as the place where each section's work runs."""

import logging
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, reduce
from importlib.metadata import version
from importlib.util import find_spec
from itertools import cycle
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from parcella.core.allocator import reuse_memory
from parcella.core.errors import InputError
from parcella.core.threads import alone

if TYPE_CHECKING:
    from distributed import Client

CONNECTION_SECONDS = 10
SPARE_SHARE = 0.2

_current: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_others_idle = ContextVar("others_idle", default=False)


@dataclass(frozen=True)
class Cluster:
    client: Client
    #: The address of each thread's worker, when the cluster was joined.
    threads: Sequence[str]

    @classmethod
    def of(cls, client: Client) -> Cluster:
        workers = sorted(client.nthreads().items())
        turns = range(max(count for _, count in workers))
        return cls(client, [name for turn in turns for name, count in workers if turn < count])

    def submit(
        self, function: Callable[..., Any], calls: Sequence[Sequence[Any]], in_turn: bool = False
    ) -> list[Any]:
        """`in_turn` prefers the same worker for the n-th call every time, where its data lie."""
        import dask

        homes = [{"workers": name, "allow_other_workers": True} for name in self.threads]
        name = function.__name__.strip("_")
        submit = partial(self.client.submit, _task, function, len(calls) < len(self.threads))
        # Dask advises scattering large arguments, but those are lost with their worker. The
        # arguments of a task stay with the scheduler, which can then run it again.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            pairs = zip(calls, cycle(homes if in_turn else [{}]), strict=False)
            return [submit(*call, key=f"{name}-{uuid4().hex}", **home) for call, home in pairs]

    def spare_bytes(self) -> float:
        """What each worker can hold beside its work."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return SPARE_SHARE * min((each["memory_limit"] or 0 for each in workers), default=0)

    def gather(self, futures: Sequence[Any]) -> list[Any]:
        from distributed import KilledWorker

        try:
            return self.client.gather(list(futures))
        except KilledWorker as error:
            raise InputError(
                "Several workers died on the same section. Give each worker more memory."
            ) from error


def _task(function: Callable[..., Any], others_idle: bool, *arguments: Any) -> Any:
    """Rounds as a local run does."""
    token = _others_idle.set(others_idle)
    try:
        return alone(function, *arguments)
    finally:
        _others_idle.reset(token)


@contextmanager
def fellow_workers() -> Iterator[Cluster | None]:
    """The cluster, inside a task that leaves some of its workers idle; else None."""
    if not _others_idle.get():
        yield None
        return
    from distributed import worker_client

    with worker_client() as client:
        yield Cluster.of(client)


def started(cluster: Cluster | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result or, on a cluster, a future of it."""
    return function(*arguments) if cluster is None else cluster.submit(function, [arguments])[0]


def added(cluster: Cluster | None, terms: Iterable[Any]) -> Any:
    """The sum of what was `started`. It is taken in pairs, so that few terms are held at a time."""
    sums: list[Any] = []
    for count, term in enumerate(terms, 1):
        sums.append(term)
        while len(sums) > count.bit_count():
            sums[-2:] = [started(cluster, operator.add, *sums[-2:])]
    return reduce(partial(started, cluster, operator.add), sums)


def current_cluster() -> Cluster | None:
    """That of the enclosing `connected` block."""
    return _current.get()


@contextmanager
def connected(client: Client | str | None) -> Iterator[Cluster | None]:
    """The cluster of a client or at a scheduler's address, once it has a worker that fits.

    Calls inside the block that name no client use it too.
    """
    if client is None:
        yield current_cluster()
        return
    if find_spec("distributed") is None:
        raise InputError("A cluster needs Dask: pip install distributed.")
    from distributed import Client

    with ExitStack() as cleanup:
        if isinstance(client, str):
            try:
                opened = Client(client, timeout=CONNECTION_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {client!r}.") from error
            client = cleanup.enter_context(opened)
        if not isinstance(client, Client):
            raise InputError(f"client must be a distributed.Client or an address, not {client!r}.")
        if not client.nthreads():
            logging.getLogger("parcella").warning("Waiting for a Dask worker.")
            client.wait_for_workers(1)
        for worker, release in client.run(version, "parcella", on_error="return").items():
            if release != version("parcella"):
                raise InputError(f"The worker {worker} lacks Parcella {version('parcella')}.")
        client.run(reuse_memory, True, on_error="ignore")
        cleanup.callback(client.run, reuse_memory, False, on_error="ignore")
        cleanup.callback(_current.reset, _current.set(Cluster.of(client)))
        yield current_cluster()
