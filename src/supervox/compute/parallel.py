"""`each` and `total`: the two steps that all heavy work is made of, and where they run."""

import dataclasses
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any, Protocol, Self, TypeVar

from supervox.compute import progress
from supervox.compute.blas import single_threaded
from supervox.errors import SupervoxError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Additive:
    """Gives a dataclass of statistics a field-by-field sum. Lists add by element; None is 0."""

    def __add__(self, other: Self) -> Self:
        def add(a: Any, b: Any) -> Any:
            if isinstance(a, list):
                return [x + y for x, y in zip(a, b, strict=True)]
            return b if a is None else a if b is None else a + b

        names = [field.name for field in dataclasses.fields(self)]  # type: ignore[arg-type]
        return type(self)(*(add(getattr(self, name), getattr(other, name)) for name in names))


@dataclasses.dataclass(frozen=True)
class Stored:
    """An argument that is loaded where it is used. A cluster keeps it there, under its key."""

    key: str
    load: Callable[[], Any]


class Backend(Protocol):
    @property
    def jobs(self) -> int: ...

    def each(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], processes: bool
    ) -> Iterator[Any]: ...

    def total(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Any: ...


@dataclasses.dataclass(frozen=True)
class _Local:
    jobs: int

    def each(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], processes: bool
    ) -> Iterator[Any]:
        if self.jobs == 1 or len(calls) <= 1:
            for arguments in calls:
                with single_threaded():
                    result = function(*map(_loaded, arguments))
                yield result
            return
        pool = _processes(self.jobs) if processes else _threads(self.jobs, os.getpid())
        pending: deque[Future[Any]] = deque()
        try:
            with single_threaded():
                for arguments in calls:
                    pending.append(pool.submit(call, function, *arguments))
                    # A short queue bounds the memory that finished results hold.
                    if len(pending) > self.jobs * (4 if processes else 1) + 1:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
        except BrokenExecutor as error:
            raise SupervoxError("a worker process died; try again with fewer --jobs") from error
        finally:
            for future in pending:
                future.cancel()

    def total(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Any:
        return reduce(operator.add, self.each(function, calls, False))


_backend: ContextVar[Backend | None] = ContextVar("backend", default=None)


def _current() -> Backend:
    if backend := _backend.get():
        return backend
    if hasattr(os, "sched_getaffinity"):
        return _Local(len(os.sched_getaffinity(0)))
    return _Local(os.cpu_count() or 1)


@cache
def _threads(count: int, process: int) -> Executor:
    """One pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(count, thread_name_prefix="supervox")


def _processes(count: int) -> Executor:
    # Unlike multiprocessing, loky neither forks threads nor runs the user's script again.
    import loky

    one_thread = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return loky.get_reusable_executor(count, timeout=5, env=one_thread)


def _loaded(argument: Any) -> Any:
    return argument.load() if isinstance(argument, Stored) else argument


def call(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Run one task on a worker, where nested steps stay on the worker's one core."""
    with using(jobs=1):
        return function(*map(_loaded, arguments))


@contextmanager
def using(*, jobs: int | None = None, cluster: Any = None) -> Iterator[None]:
    """Run the enclosed work on `jobs` cores, or on a Dask cluster (an address or a client)."""
    if jobs is not None and jobs < 1:
        raise SupervoxError(f"jobs must be at least 1, not {jobs}")
    with ExitStack() as stack:
        backend = _Local(jobs) if jobs else _current()
        if cluster is not None:
            from supervox.compute.cluster import connect

            backend = stack.enter_context(connect(cluster))
        stack.callback(_backend.reset, _backend.set(backend))
        stack.enter_context(single_threaded())
        yield


@contextmanager
def here() -> Iterator[None]:
    """Keep the enclosed steps on this machine: for work that is cheaper done than sent."""
    token = _backend.set(_current() if isinstance(_current(), _Local) else None)
    try:
        yield
    finally:
        _backend.reset(token)


def jobs() -> int:
    return _current().jobs


def each(
    function: Callable[..., _Result],
    *columns: Iterable[Any],
    label: str | None = None,
    processes: bool = False,
) -> Iterator[_Result]:
    """Like `map`, in order and on every core. `processes` is for work that holds the GIL."""
    calls = list(zip(*columns, strict=True))
    return progress.track(_current().each(function, calls, processes), len(calls), label)


def total(function: Callable[..., _Result], *columns: Iterable[Any]) -> _Result:
    """The sum of `map(function, *columns)`, which must not be empty."""
    return _current().total(function, list(zip(*columns, strict=True)))


def batches(items: Sequence[_Item], most: int) -> list[Sequence[_Item]]:
    """Cut into even runs of at most `most`, as many as keep every core busy."""
    count = -(-len(items) // most)
    count = min(-(-count // jobs()) * jobs(), len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
