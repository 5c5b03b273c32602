"""The same `each` and `total` on dask.distributed."""

import operator
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from supervox import __version__
from supervox.compute import cache
from supervox.compute.parallel import Stored, call
from supervox.errors import SupervoxError

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise SupervoxError('a cluster needs Dask: install supervox with its "dask" extra') from error

# A cluster that has no worker at two looks in a row, within this time, is given up.
_PATIENCE_SECONDS = 30.0


class _Parcel:
    """A value that Dask carries as bytes, and that each worker opens once.

    Dask therefore reads no list or name as part of its task graph. It also takes a parcel to be
    small, and so brings the model to the data and never the data to the model.
    """

    def __init__(self, value: Any) -> None:
        self.data = cloudpickle.dumps(value)

    def __getstate__(self) -> dict[str, bytes]:
        return {"data": self.data}

    @cached_property
    def value(self) -> Any:
        return cloudpickle.loads(self.data)


def _keep(parcel: _Parcel) -> _Parcel:
    return parcel


def _run(version: str, witness: Path, *parts: Any) -> Any:
    """Every task checks its worker, since workers may join at any time."""
    if version != __version__:
        raise SupervoxError(f"a worker has supervox {__version__}; install {version} there too")
    if not witness.exists():
        raise SupervoxError(
            f"{witness.parent}: a worker does not share this cache folder; set SUPERVOX_CACHE "
            "to a folder that every machine sees at the same path"
        )
    return call(*(part.value if isinstance(part, _Parcel) else part for part in parts))


class Cluster:
    def __init__(self, client: distributed.Client, witness: Path) -> None:
        """`witness` is a file in the cache folder, which every worker must see."""
        self._client, self._witness = client, witness
        self._held: dict[str, distributed.Future] = {}

    def _cores(self) -> int:
        return sum(self._client.nthreads().values())

    @property
    def jobs(self) -> int:
        return max(1, self._cores())

    def _submit(self, function: Callable[..., Any], *arguments: Any, **how: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False, **how)

    def _call(self, *parts: Any) -> Any:
        return self._submit(_run, __version__, self._witness, *parts)

    def _result(self, task: distributed.Future) -> Any:
        deserted = False
        while True:
            try:
                return task.result(timeout=_PATIENCE_SECONDS / 2)
            except distributed.KilledWorker as error:
                raise SupervoxError("workers keep dying; give each more memory") from error
            except CancelledError as error:
                raise SupervoxError("the Dask scheduler went away; run again to resume") from error
            except TimeoutError:
                if task.status == "error":
                    raise
                was_deserted, deserted = deserted, not self._cores()
                if was_deserted and deserted:
                    raise SupervoxError(
                        f"{self._client.scheduler.address}: the cluster has no workers; start "
                        "some with `dask worker ADDRESS`, then run again"
                    ) from None

    def _hold(self, calls: Sequence[tuple[Any, ...]]) -> None:
        """Keep this step's stored arguments on the workers, and let go of all others.

        They are tasks, not scattered data, so that Dask can load them again if a worker dies.
        They name no worker: Dask can strand a task whose preferred worker has died.
        """
        stored = {a.key: a for arguments in calls for a in arguments if isinstance(a, Stored)}
        self._held = {
            key: self._held.get(key) or self._call(_Parcel(argument.load))
            for key, argument in stored.items()
        }

    def _by_worker(self, calls: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Calls whose data shares a worker become neighbours, so their sums are added there."""
        places = self._client.who_has(list(self._held.values())) if self._held else {}
        homes = {key: sorted(places.get(task.key, ())) for key, task in self._held.items()}
        return sorted(
            calls, key=lambda row: [homes.get(a.key, []) for a in row if isinstance(a, Stored)]
        )

    def _tasks(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[Any]:
        self._hold(calls)
        # The function carries the model: it travels once to each worker, not once a task.
        held, shared = self._held, self._submit(_keep, _Parcel(function))
        for arguments in calls:
            placed = (held[a.key] if isinstance(a, Stored) else _Parcel(a) for a in arguments)
            yield self._call(shared, *placed)

    def each(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], processes: bool
    ) -> Iterator[Any]:
        pending: deque[Any] = deque()
        most = 4 * self.jobs
        for task in self._tasks(function, calls):
            pending.append(task)
            if len(pending) > most:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def total(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Any:
        tasks = list(self._tasks(function, self._by_worker(calls)))
        while len(tasks) > 1:
            # Additions go first, so that few partial sums are alive at once.
            pairs = zip(tasks[::2], tasks[1::2], strict=False)
            sums = [self._submit(operator.add, *pair, priority=1) for pair in pairs]
            tasks = sums + tasks[2 * len(sums) :]
        return self._result(tasks[0])

    def check(self) -> None:
        """Wait for a worker, and see that it can run a task."""
        try:
            self._result(self._call(int))
        except (ImportError, RuntimeError) as error:
            raise SupervoxError(
                f"{self._client.scheduler.address}: cannot run supervox's tasks; install "
                f"supervox {__version__} for the scheduler and every worker"
            ) from error

    def release(self) -> None:
        self._held = {}


@contextmanager
def connect(cluster: Any) -> Iterator[Cluster]:
    """Use the caller's client, or open one to an address or a cluster and close it afterwards."""
    with ExitStack() as stack:
        client = cluster
        if not isinstance(client, distributed.Client):
            try:
                client = distributed.Client(cluster, timeout=10, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise SupervoxError(f"{cluster}: no Dask scheduler answers there") from error
            stack.enter_context(client)
        with cache.job() as shared:
            witness = stack.enter_context(tempfile.NamedTemporaryFile(dir=shared.folder))
        backend = Cluster(client, Path(witness.name))
        stack.callback(backend.release)
        backend.check()
        yield backend
