"""Properties of the system and sysbatch reconciler, on arbitrary snapshots."""

from collections import Counter
from dataclasses import replace
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from allocheck.spec.allocation.node_reconciler import reconcile_nodes
from allocheck.spec.model import (
    Alloc,
    ClientStatus,
    DesiredStatus,
    Draining,
    Grant,
    Group,
    Job,
    Node,
    Task,
)
from allocheck.spec.model.releases import RELEASES

deeper = settings(max_examples=3 * settings.default.max_examples)
rarely = st.sampled_from([False, False, False, True])


@st.composite
def jobs(draw, kind, version):
    counts = st.sampled_from([1, 1, 0] if kind == "system" else [1, 2, 3, 0])
    names = draw(st.lists(st.sampled_from(["app", "aux"]), min_size=1, unique=True))
    tasks = st.sampled_from([(Task(),), (Task(config="v2"),), (Task(kill_timeout_s=9),)])
    groups = tuple(Group(name, draw(counts), draw(tasks)) for name in names)
    return Job("log", groups, kind, version=version, stopped=version == 2 and draw(rarely))


@st.composite
def snapshots(draw):
    kind = draw(st.sampled_from(["system", "sysbatch"]))
    old, job = draw(jobs(kind, 1)), draw(jobs(kind, 2))
    nodes, allocs = {}, []
    for number in range(draw(st.integers(1, 6))):
        name, draining = f"n{number}", draw(rarely)
        nodes[name] = Node(
            name,
            datacenter="dc2" if draw(rarely) else "dc1",
            status="down" if draw(rarely) else "ready",
            eligible=not (draining or draw(rarely)),  # a drain forces ineligibility
            drain=Draining() if draining else None,
        )
        for _ in range(draw(st.integers(0, 4))):
            version = draw(st.sampled_from([old, job]))
            group = draw(st.sampled_from(version.groups))
            desired = draw(st.sampled_from(["run", *get_args(DesiredStatus)]))
            client = draw(st.sampled_from(["running", *get_args(ClientStatus)]))
            place = group.name, draw(st.integers(0, 2)), name
            allocs.append(Alloc(f"a{len(allocs)}", version, *place, Grant((), 0), desired, client))
    return job, nodes, allocs, draw(st.sampled_from(RELEASES))


def ready(job, nodes):
    usable = (it for it in nodes.values() if (it.status, it.eligible) == ("ready", True))
    return [node.name for node in usable if node.datacenter == "dc1" and not job.stopped]


@deeper
@given(snapshots())
def test_upstreams_safety_bounds(snapshot):
    job, nodes, allocs, _ = snapshot
    outcome = reconcile_nodes(*snapshot)
    for group in job.groups:
        placed = [slot for slot in outcome.place if slot.group == group]
        assert len(placed) <= group.count * len(ready(job, nodes))
    live = Counter(alloc.group for alloc in allocs if alloc.live)
    for touched in (outcome.stop, outcome.update, outcome.ignore, outcome.lost):
        assert Counter(alloc.group for alloc in touched if alloc.live) <= live
    assert all(alloc.live for alloc in outcome.stop + outcome.update)


@deeper
@given(snapshots())
def test_each_allocation_lands_in_exactly_one_outcome(snapshot):
    _, nodes, allocs, _ = snapshot
    outcome = reconcile_nodes(*snapshot)
    landed = outcome.update + outcome.stop + outcome.lost + outcome.ignore
    assert sorted(alloc.id for alloc in landed) == sorted(alloc.id for alloc in allocs)
    assert outcome.lost == [it for it in allocs if it.holds and nodes[it.node].status == "down"]


@deeper
@given(snapshots())
def test_what_must_be_placed_is_placed(snapshot):
    job, nodes, allocs, _ = snapshot
    required = []
    for node in ready(job, nodes):
        for group in job.groups:
            for index in range(group.count):
                there = [it for it in allocs if it.address == f"log.{group.name}[{index}]@{node}"]
                ran = [it.ask.tasks[0].config for it in there[-1:]] == [group.tasks[0].config]
                if not any(it.live for it in there) and not (ran and job.type == "sysbatch"):
                    required.append((node, group.name, index))
    place = reconcile_nodes(*snapshot).place
    assert sorted((slot.node, slot.group.name, slot.index) for slot in place) == sorted(required)


@deeper
@given(snapshots())
def test_a_drain_leaves_a_current_allocation_alone(snapshot):
    job, nodes, _, _ = snapshot
    outcome = reconcile_nodes(*snapshot)
    assert not any(nodes[slot.node].drain for slot in outcome.place)
    assert not any(nodes[alloc.node].drain for alloc in outcome.update)
    for alloc in (each for each in outcome.stop if nodes[each.node].drain):
        group = job.group(alloc.group)
        assert job.stopped or group is None or alloc.index >= group.count


@deeper
@given(snapshots())
def test_a_second_pass_does_nothing(snapshot):
    job, nodes, allocs, release = snapshot
    first, after = reconcile_nodes(*snapshot), {alloc.id: alloc for alloc in allocs}
    after |= {it.id: replace(it, desired="stop") for it in first.stop}
    after |= {it.id: replace(it, desired="stop", client="lost") for it in first.lost}
    after |= {it.id: replace(it, job=job) for it in first.update}
    for number, slot in enumerate(first.place):
        after[f"b{number}"] = Alloc(
            f"b{number}", job, slot.group.name, slot.index, slot.node, Grant((), 0)
        )
    second = reconcile_nodes(job, nodes, list(after.values()), release)
    assert (second.place, second.update, second.stop, second.lost) == ([], [], [], [])
