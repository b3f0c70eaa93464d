"""The adapter for Dask's scheduler finds its real faults, and those that are patched into it."""

import runpy
import socket
from pathlib import Path

import pytest
from distributed.scheduler import SchedulerState

import allocheck
from tests.conftest import nightly_only

EXAMPLE = Path(__file__).parents[1] / "examples" / "dask_scheduler"
Dask = runpy.run_path(str(EXAMPLE / "dask_adapter.py"))["Dask"]
BASELINE = EXAMPLE / "baseline.toml"


def test_it_is_short_and_safe_and_uses_no_network(monkeypatch):
    assert len((EXAMPLE / "dask_adapter.py").read_text().splitlines()) < 100
    for name in ("bind", "connect"):
        monkeypatch.setattr(socket.socket, name, None)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    allocheck.check(Dask, rules="safety", examples=20)


@pytest.mark.parametrize("name", ["busy-worker", "blocked-queue"])
def test_its_known_faults_are_real_and_in_the_baseline(name):
    [line] = allocheck.replay(EXAMPLE / f"{name}.json", target=Dask)
    assert line.startswith("progress.placed")
    assert allocheck.replay(EXAMPLE / f"{name}.json", target=Dask, baseline=BASELINE) == []


@nightly_only
def test_the_baseline_covers_all_that_dask_does():
    allocheck.check(Dask, baseline=BASELINE, examples=100)


def restrictions_are_ignored(real):
    def valid_workers(self, task):
        task.worker_restrictions = None
        return real(self, task)

    return valid_workers


def a_new_worker_wakes_nothing(real):
    return lambda self, worker: {}


def a_dropped_task_is_not_freed(real):
    return lambda self, key, stimulus_id: (*real(self, key, stimulus_id)[:2], {})


@pytest.mark.parametrize(
    ("method", "patch", "rule"),
    [
        ("valid_workers", restrictions_are_ignored, "constraints.suitable-node"),
        ("bulk_schedule_unrunnable_after_adding_worker", a_new_worker_wakes_nothing, "progress"),
        ("_transition_processing_released", a_dropped_task_is_not_freed, "count.at-most"),
    ],
)
def test_a_patched_fault_is_found_under_the_baseline(monkeypatch, method, patch, rule):
    real = getattr(SchedulerState, method)
    monkeypatch.setattr(SchedulerState, method, faulty := patch(real))
    for key in [key for key, it in SchedulerState._TRANSITIONS_TABLE.items() if it is real]:
        monkeypatch.setitem(SchedulerState._TRANSITIONS_TABLE, key, faulty)
    with pytest.raises(allocheck.Counterexample, match=rf"^\s*{rule}"):
        allocheck.check(Dask, baseline=BASELINE, examples=300)
