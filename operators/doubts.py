"""What an answer depends on that is not modelled. With any such doubt, it says "cannot tell"."""

from collections.abc import Collection, Iterable, Iterator

from allocheck.nomad.inputs.capture import NO_SETTINGS, UNREAD_HOLDER, Capture
from allocheck.nomad.inputs.jobs import LAUNCHES, ONE_LAUNCH
from allocheck.operators.simulation import Earlier, Simulation
from allocheck.spec.allocation.devices import asks_of, order_matters
from allocheck.spec.model import JobSpec

PREEMPTION_UNKNOWN = "whether preemption is on, which a snapshot does not say (give --preemption)"
CONTESTED = "which of two overlapping asks for devices is served first"


def of_jobs(capture: Capture, job_ids: Iterable[str], but: Collection[str] = ()) -> Iterator[str]:
    for job_id in sorted(job_ids):
        for gap in capture.not_modelled.get(job_id, ()):
            if gap not in (LAUNCHES, ONE_LAUNCH, *but):
                yield f"{gap} ({job_id})"


def of_neighbours(capture: Capture, simulation: Simulation, earlier: Earlier) -> Iterator[str]:
    """Of the nodes on which a trial has placed work. What is not counted can only take room away,
    so it casts no doubt on a refusal."""
    state = simulation.state
    placed = [state.allocs[key] for key, old in earlier.items() if old is None]
    asking = {it.node for it in placed if it.group in capture.group_mbits.get(it.job.id, ())}
    for name in sorted({it.node for it in placed}):
        holders = state.nodes[name].holders.values()
        asked = (capture.group_mbits.get(it.job.id, {}).get(it.group, 0) for it in holders)
        if name in asking and sum(asked) > capture.node_mbits.get(name, 0):
            yield "the bandwidth of task networks, which may run short"
        if len(holders) > capture.max_allocs.get(name, len(holders)):
            yield "node_max_allocs, which may be reached"
        if name in capture.unread_holders:
            yield UNREAD_HOLDER
    if assumes_settings(capture) and any(it.victims for it in placed):
        yield PREEMPTION_UNKNOWN


def is_contested(capture: Capture, job: JobSpec) -> bool:
    """Whether one of its asks for devices could starve another, as Nomad serves them."""
    nodes, asking = capture.cluster.nodes.values(), filter(asks_of, job.groups)
    return any(it.takes_work and order_matters(it, group) for group in asking for it in nodes)


def assumes_settings(capture: Capture) -> bool:
    return NO_SETTINGS in capture.caveats
