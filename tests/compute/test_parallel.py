import operator
import os
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from supervox import SupervoxError, compute


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_come_in_order_whichever_finishes_first(jobs):
    def slow_at_first(index, letter):
        time.sleep(0.02 * (index == 0))
        return letter * index

    with compute.using(jobs=jobs):
        assert list(compute.each(slow_at_first, range(4), "abcd")) == ["", "b", "cc", "ddd"]
        assert compute.total(slow_at_first, range(4), "abcd") == "bccddd"
        assert list(compute.each(abs, [])) == []


def test_tasks_really_run_side_by_side():
    meeting = threading.Barrier(3, timeout=20)
    with compute.using(jobs=3):
        assert sorted(compute.each(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_work_that_holds_the_gil_runs_in_other_processes():
    with compute.using(jobs=2):
        assert os.getpid() not in compute.each(operator.call, [os.getpid] * 2, processes=True)


def test_nested_steps_stay_on_their_worker():
    def outer(count):
        return compute.jobs(), compute.total(int, range(count + 1))

    with compute.using(jobs=2):
        assert list(compute.each(outer, range(5))) == [(1, 0), (1, 1), (1, 3), (1, 6), (1, 10)]
        assert compute.jobs() == 2


def test_a_failure_reaches_the_caller_and_stops_the_work():
    started = []

    def task(index):
        started.append(index)
        if index == 1:
            raise SupervoxError("the second failed")

    with compute.using(jobs=2), pytest.raises(SupervoxError, match="the second failed"):
        list(compute.each(task, range(1000)))
    assert len(started) < 20


@pytest.mark.parametrize("jobs", [1, 2])
def test_stored_arguments_are_loaded_where_they_are_used(jobs):
    stored = [compute.Stored("two", lambda: 2), compute.Stored("three", lambda: 3)]
    with compute.using(jobs=jobs):
        assert compute.total(pow, stored, [3, 2]) == 17


def test_blas_is_held_to_one_thread_and_then_released():
    def threads():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    before = threads()
    with compute.using(jobs=2):
        with compute.using(jobs=1):
            pass
        assert set(threads()) <= {1}
    assert threads() == before


def test_no_jobs_is_refused():
    with pytest.raises(SupervoxError, match="at least 1"), compute.using(jobs=0):
        pass


@given(st.integers(0, 200), st.integers(1, 40), st.integers(1, 9))
def test_batches_are_even_bounded_and_whole(count, most, jobs):
    with compute.using(jobs=jobs):
        batches = compute.batches(range(count), most)
    assert [item for batch in batches for item in batch] == list(range(count))
    lengths = [len(batch) for batch in batches] or [1]
    assert 1 <= min(lengths) >= max(lengths) - 1
    assert max(lengths) <= most
    assert len(batches) >= min(jobs, count)


def test_statistics_add_field_by_field():
    @dataclass
    class Sums(compute.Additive):
        array: np.ndarray
        parts: list
        optional: float | None

    first = Sums(np.array([1, 2]), [1, 10], None)
    total = first + Sums(np.array([3, 4]), [2, 20], 5.0)
    assert (total.array.tolist(), total.parts, total.optional) == ([4, 6], [3, 30], 5.0)
    assert first.array.tolist() == [1, 2]
