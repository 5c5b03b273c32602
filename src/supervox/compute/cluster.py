"""The same `each` and `total` on dask.distributed."""

import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from supervox.compute.parallel import Stored, call
from supervox.errors import SupervoxError


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._held: dict[str, Any] = {}
        self.jobs = max(1, sum(client.nthreads().values()))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)

    def _place(self, argument: Any) -> Any:
        """A task, not scattered data, so that Dask can make it again if its worker dies."""
        if not isinstance(argument, Stored):
            return _Opaque(argument)
        if argument.key not in self._held:
            self._held[argument.key] = self._submit(partial(call, argument.load))
        return self._held[argument.key]

    def _tasks(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[Any]:
        # The function carries the model: it travels once to each worker, not once a task.
        shared = self._submit(_opened, _Opaque(function))
        for arguments in calls:
            yield self._submit(_run, shared, *map(self._place, arguments))

    def each(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], processes: bool
    ) -> Iterator[Any]:
        pending: deque[Any] = deque()
        for task in self._tasks(function, calls):
            pending.append(task)
            if len(pending) > 4 * self.jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def total(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Any:
        # Equal subtrees are added as soon as both exist, so few partial sums are alive at once.
        subtrees: list[tuple[int, Any]] = []
        for task in self._tasks(function, calls):
            height = 0
            while subtrees and subtrees[-1][0] == height:
                task, height = self._submit(operator.add, subtrees.pop()[1], task), height + 1
            subtrees.append((height, task))
        task = subtrees.pop()[1]
        while subtrees:
            task = self._submit(operator.add, subtrees.pop()[1], task)
        return task.result()


class _Opaque:
    """Keeps Dask from reading users' lists and names as parts of its task graph."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _opened(argument: Any) -> Any:
    return argument.value if isinstance(argument, _Opaque) else argument


def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    return call(function, *map(_opened, arguments))


@contextmanager
def connect(cluster: Any) -> Iterator[Cluster]:
    """Use the caller's client, or open one to an address and close it afterwards."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SupervoxError(
            'a cluster needs Dask: install supervox with its "dask" extra'
        ) from error
    with ExitStack() as stack:
        if isinstance(cluster, str):
            try:
                cluster = stack.enter_context(Client(cluster, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise SupervoxError(f"{cluster}: no Dask scheduler answers there") from error
        yield Cluster(cluster)
