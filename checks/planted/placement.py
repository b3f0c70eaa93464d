"""Faults of placement, preemption, rescheduling and the ledger."""

from collections.abc import Iterable, Sequence
from copy import copy

from allocheck.checks.planted.base import fault
from allocheck.checks.planted.patches import Patch
from allocheck.impl import backoff, charges, intake, ledger, predicates, reconciler, selection
from allocheck.impl.alloc_table import AllocTable, Rows
from allocheck.impl.bitsets import Pool
from allocheck.impl.charges import TaskGrants
from allocheck.impl.evaluation import Evaluation, reserve_again
from allocheck.impl.generic_scheduler import set_timers
from allocheck.impl.journal import Journal
from allocheck.impl.ledger import Ledger
from allocheck.impl.node_queue import NodeQueue
from allocheck.impl.node_state import Amounts, NodeState
from allocheck.impl.property_counts import PropertyCounts, Values
from allocheck.impl.ranking import is_candidate
from allocheck.impl.scheduler import Implementation
from allocheck.impl.state import JobState, State
from allocheck.impl.system_scheduler import fills_its_place
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.model import Alloc, Attempt, Group, Job, Node, Reschedule, Workload, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import Choose
from allocheck.spec.model.constants import PRIORITY_GAP
from allocheck.spec.preemption.priorities import outranks


@fault("ports.node-record", selection.take_victim)
def port_inflation(state: State, candidates: list[Alloc], choose: Choose | None) -> Alloc:
    """A preemption trial notes its victims' ports in a record that it shares with the node."""
    victim = selection.take_victim(state, candidates, choose)
    host, ports = state.nodes[victim.node], tuple(port.number for port in victim.grant.ports)
    host.node = replace(host.node, recorded_ports=host.node.recorded_ports + ports)
    return victim


@fault("cores.kept-in-place", reserve_again)
def core_reassignment(host: NodeState, group: Group, tasks: TaskGrants) -> TaskGrants | None:
    """An in-place update keeps its trial's cores."""
    if isinstance(trial := host.reserve(group, (), None), str):
        return None
    pairs = ((old, new) for old in tasks for new in trial.tasks if new.name == old.name)
    return tuple(replace(old, cores=new.cores, cpu_mhz=new.cpu_mhz) for old, new in pairs)


@fault("constraints.distinct-property", PropertyCounts.admits)
def distinct_property_reschedule(counts: PropertyCounts, own: Values, most: Sequence[int]) -> bool:
    """The stop of a failed allocation is subtracted from a count that it was not in."""
    state, allocs = counts.state, counts.job_state.allocs
    failed = allocs.select(allocs.client["failed"])
    nodes = [state.nodes[it.node].node for it in failed if it.stopped_in == state.commits + 1]
    freed = [sum(value in counts.values(node) for node in nodes) for value in own]
    return counts.admits(own, [limit + more for limit, more in zip(most, freed, strict=True)])


@fault("progress.placed", selection.trial_fit)
def speculative_commit(state: State, ask: TaskGroup, host: NodeState, evict: bool) -> Amounts | str:
    """Scoring a full node commits the trial, so merely asking reserves there."""
    left = selection.trial_fit(state, ask, host, evict)
    if isinstance(left, str) and left != "victims":
        host.reserve(ask.group, ask.ports, None)
    return left


@fault("elastic.grant", ledger.change_granted)
def forced_minimum(spare: int, held: int, wanted: int, factor: int, minimum: int) -> int:
    """The forced minimum is taken as an increment."""
    return ledger.change_granted(spare, held, wanted, factor, held + minimum)


@fault("capacity.fits", NodeState.__init__)
def reserved_memory_ignored(host: NodeState, journal: Journal, node: Node) -> None:
    """A node's reserved memory is handed out."""
    NodeState.__init__(host, journal, node)
    host.memory.budget = ledger.overcommitted(node.memory_mb, node.overcommit)


@fault("capacity.fits", NodeState.reserve_amounts)
def disk_unchecked(host: NodeState, tasks: TaskGrants, disk_mb: int) -> str | None:
    """Disk is accounted for, but never checked."""
    lack = host.reserve_amounts(tasks, disk_mb)
    return None if lack == "disk" else lack


@fault("capacity.fits", charges.charge)
def poststart_uncharged(tasks: TaskGrants) -> tuple[int, int]:
    """A poststart task is charged as if the main tasks had ended."""
    late = (replace(t, lifecycle="poststop") if t.lifecycle == "poststart" else t for t in tasks)
    return charges.charge(tuple(late))


@fault("ports.as-asked", Pool.__init__)
def range_one_too_long(pool: Pool, low: int, high: int, barred: Iterable[int]) -> None:
    """A range of ports or cores includes the number after its end."""
    Pool.__init__(pool, low, high, barred)
    pool.usable = pool.free = pool.usable | 1 << (high + 1 - low)
    pool.size += 1


@fault("ports.as-asked", Pool.is_free)
def reserved_port_granted(pool: Pool, number: int) -> bool:
    """A static port is not checked against the node's reserved ports."""
    return number not in pool.holders


@fault("ports.exclusive", Pool.release)
def shared_port_freed(pool: Pool, journal: Journal, number: int) -> None:
    """A number is freed when its first holder leaves, not its last."""
    pool.release(journal, number)
    if number >= pool.low:
        journal.assign(pool, "free", pool.free | (pool.usable & 1 << (number - pool.low)))


@fault("cores.as-asked", NodeState.__init__)
def reserved_core_granted(host: NodeState, journal: Journal, node: Node) -> None:
    """A node's reserved cores are handed out."""
    NodeState.__init__(host, journal, replace(node, reserved=replace(node.reserved, cores=())))
    host.node = node


@fault("constraints.suitable-node", TaskGroup.suits)
def stale_feasibility(ask: TaskGroup, node: Node) -> bool:
    """A node's verdict is remembered after its meta changes."""
    return ask.feasibility[node.name][1] if node.name in ask.feasibility else ask.suits(node)


@fault("constraints.suitable-node", predicates.parse_number)
def numbers_as_text(text: str) -> None:
    """Ordering operators compare numbers as text."""


@fault("constraints.ready-node", is_candidate)
def ineligible_placement(ask: TaskGroup, node: Node) -> bool:
    """Eligibility is not checked."""
    return node.status == "ready" and ask.suits(node)


@fault("constraints.distinct-hosts", TaskGroup.__init__)
def hosts_by_group(ask: TaskGroup, job: Job, group: Group) -> None:
    """A job's distinct_hosts is applied to each group on its own."""
    TaskGroup.__init__(ask, job, group)
    ask.host_scopes = [group.name for _ in ask.host_scopes]


@fault("count.at-most", reconciler.unwanted)
def removed_group_stays(job_state: JobState, members: Rows) -> Rows:
    """A group that is removed from its job is not stopped."""
    return reconciler.unwanted(job_state, members) & job_state.allocs.in_groups(job_state.groups)


@fault("count.names", reconciler.new_names)
def index_from_one(taken: set[int], how_many: int) -> list[int]:
    """New indexes are counted from one."""
    return reconciler.new_names(taken | {0}, how_many)


@fault("count.finished-stays-finished", reconciler.counted)
def batch_reruns(allocs: AllocTable, job: Job) -> Rows:
    """Completed batch work is treated as a service's."""
    return reconciler.counted(allocs, replace(job, type="service"))


@fault("progress.placed", intake.record_node_event)
def return_wakes_nothing(state: State, event: ev.NodeEvent) -> set[str]:
    """A node that comes back wakes no blocked job."""
    if isinstance(event, ev.NodeUp):
        state = copy(state)
        state.blocked = set()
    return intake.record_node_event(state, event)


@fault("progress.lost", intake.jobs_on)
def batch_never_lost(host: NodeState, types: set[str]) -> set[str]:
    """A node's going down does not reach its batch jobs."""
    return intake.jobs_on(host, types - {"batch"})


@fault("progress.wakes", Evaluation.evict)
def victim_forgotten(run: Evaluation, victim: Alloc) -> None:
    """A victim's job is not evaluated."""
    run.evict(victim)
    run.evicted_jobs.clear()


@fault("preemption.outranked", selection.evictable)
def gap_of_nine(job: Job, host: NodeState) -> list[Alloc]:
    """Nine priorities are taken for enough to evict."""
    return selection.evictable(replace(job, priority=job.priority + 1), host)


@fault("preemption.outranked", selection.passes)
def switch_ignored(state: State, job: Job) -> tuple[bool, ...]:
    """Any type's switch turns preemption on for all."""
    return (False, True) if state.preemption and not job.per_node else selection.passes(state, job)


@fault("reschedule.attempts", backoff.within_budget)
def one_attempt_more(policy: Reschedule, history: tuple[Attempt, ...], at_s: int) -> bool:
    """The attempts are compared with <=."""
    lenient = replace(policy, attempts=policy.attempts + 1) if policy.attempts else policy
    return backoff.within_budget(lenient, history, at_s)


@fault("reschedule.history", backoff.next_in_series_s)
def delay_never_grows(policy: Reschedule, history: tuple[Attempt, ...]) -> int | None:
    """An exponential delay is not doubled."""
    delay_s = backoff.next_in_series_s(policy, history)
    return delay_s // 2 if delay_s and policy.delay_function == "exponential" else delay_s


@fault("reschedule.follow-up", set_timers)
def no_timer(run: Evaluation, job: Job) -> None:
    """A delayed reschedule sets no timer."""


@fault("system.once-a-node", fills_its_place)
def pending_placed_again(alloc: Alloc, ask: TaskGroup) -> bool:
    """A system allocation counts only once it is running."""
    seen = alloc if alloc.client == "running" else replace(alloc, desired="stop")
    return fills_its_place(seen, ask)


@fault("system.every-node", intake.record_node_event)
def system_ignores_eligibility(state: State, event: ev.NodeEvent) -> set[str]:
    """A node that becomes eligible gets no system allocations."""
    if isinstance(event, ev.SetEligible):
        state = copy(state)
        state.system_jobs = {}
    return intake.record_node_event(state, event)


@fault("evaluation.no-crash", NodeState.has_dynamic_port)
def empty_range_crash(host: NodeState, address: str) -> bool:
    """A dynamic port is drawn from an empty range."""
    return host.ports[address].usable != 0


@fault("purity.dry-run", Implementation.dry_run)
def dry_run_commits(it: Implementation, job: ev.JobChange, choose: Choose | None) -> frozenset[str]:
    """A dry run that places everything is committed."""
    with it.state.journal.transaction() as trial:
        if not (unplaced := it.submit(job, choose)):
            trial.commit()
    return unplaced


@fault("elastic.sums", Ledger.request)
def pressure_adds_up(sums: Ledger, journal: Journal, old: Workload, ask: ev.Request) -> Workload:
    """A request's pressure is added to the last one's, instead of replacing it."""
    return sums.request(journal, replace(old, pressure=0), ask)


@fault("agreement.same-cluster", NodeQueue.in_order)
def ties_to_highest(queue: NodeQueue) -> list[str]:
    """Ties between nodes go to the highest name."""
    return sorted(queue.in_order(), key=lambda name: (queue.score(name), name), reverse=True)


def _outranks_equals(priority: int, victim_priority: int) -> bool:
    return priority >= victim_priority


# In the spec too, so the two agree and every step is allowed. Only liveness is broken.
@fault("evaluation.comes-to-rest", selection.evictable, Patch(outranks, _outranks_equals))
def equals_evict(job: Job, host: NodeState) -> list[Alloc]:
    """By design, a job may evict one of equal priority."""
    return selection.evictable(replace(job, priority=job.priority + PRIORITY_GAP), host)
