"""What a server takes is valid. `benchmarks/validation.py` compares many more with real ones."""

import pytest

from allocheck.fuzz.generator.edges import at_an_edge
from allocheck.fuzz.generator.features import Draw
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.model import Disconnect, Periodic, Port, Reschedule, Update, VolumeAsk
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from tests.builders import job


@pytest.mark.parametrize(
    "event",
    [
        job(count=0),
        job(migrate_parallel=0),
        job(type="system", update=Update(1, progress_deadline_s=1)),
        job(memory_max_mb=-1),
        job(ports=(Port("a.b"),)),
        job(reschedule=Reschedule(delay_s=0, interval_s=0)),
        job(reschedule=Reschedule(attempts=3, interval_s=15, delay_s=5)),
    ],
)
def test_an_edge_that_a_server_takes_is_valid(event):
    assert event_problem(event) is None


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (job(periodic=Periodic()), "only a batch or sysbatch job"),
        (job(max_run_duration_s=5), "max_run_duration_s"),
        (job(type="system", volumes=(VolumeAsk("data", per_alloc=True),)), "per_alloc"),
        (job(disconnect=Disconnect(60, stop_on_client_after_s=5)), "stop_on_client_after_s"),
        (job(reschedule=Reschedule(attempts=4, interval_s=15, delay_s=5)), "interval_s"),
        (job(disconnect=Disconnect(replace=False)), "not modelled"),
    ],
)
def test_a_refusal_names_the_field_or_says_that_it_is_not_modelled(event, said):
    assert said in event_problem(event)


def test_the_generator_draws_valid_edges_and_only_when_asked():
    def drawn(features):
        draws = (Draw(RandomSource(1, it), frozenset(features)) for it in range(200))
        return {at_an_edge(it, job(count=2).job) for it in draws}

    assert drawn(()) == {job(count=2).job}
    assert {job(count=0).job, job(count=2, cpu_mhz=1).job} < drawn(["edges"])
    assert not any(event_problem(ev.RunJob(it)) for it in drawn(["edges"]))


def test_no_edge_and_no_scenario_asks_for_more_canaries_than_fit_in_memory():
    web = job(count=2, update=Update(1, canary=2)).job
    draws = (Draw(RandomSource(1, it), frozenset({"edges"})) for it in range(600))
    assert {at_an_edge(it, web).groups[0].update.canary for it in draws} == {0, 1, 2}
    assert "not modelled" in event_problem(job(update=Update(1, canary=10**8)))
