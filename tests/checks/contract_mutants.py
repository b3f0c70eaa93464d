"""For each contract, a slightly wrong version of the first function that it is about.

Each calls the real function with a wrong argument, or spoils its answer, so none depends on how
that function is written.
"""

from functools import reduce
from operator import xor

from allocheck.impl.ledger import change_granted, overcommitted
from allocheck.spec.allocation.distinct import admits, sharing
from allocheck.spec.allocation.reconciler import reconcile
from allocheck.spec.allocation.resources import charge, offer, usage
from allocheck.spec.model import Grant, replace
from allocheck.spec.preemption.elastic import granted_level
from allocheck.spec.preemption.priorities import may_evict, outranks
from allocheck.spec.preemption.victims import pick_victims
from allocheck.spec.rescheduling.backoff import (
    due_at_s,
    has_attempts_left,
    inherited_attempts,
    next_delay_s,
)

MUTANTS = {}


def refutes(*contracts):
    return lambda mutant: MUTANTS.update(dict.fromkeys(contracts, mutant))


@refutes("grant-lies-between-held-and-wanted")
def wanted_is_an_increase(budget, reserved, held, wanted, factor, forced):
    wanted += held if wanted > held else 0
    return granted_level(budget, reserved, held, wanted, factor, forced)


@refutes("only-the-forced-minimum-exceeds-the-budget")
def minimum_is_an_increase(spare, held, wanted, factor, forced):
    return change_granted(spare, held, wanted, factor, held + forced)


@refutes("the-forced-minimum-is-granted")
def minimum_is_one_less(spare, held, wanted, factor, forced):
    return change_granted(spare, held, wanted, factor, forced - 1)


@refutes("room-goes-in-whole-factors")
def implementation_ignores_the_factor(spare, held, wanted, factor, forced):
    return change_granted(spare, held, wanted, 1, forced)


@refutes("grants-agree")
def spec_ignores_the_factor(budget, reserved, held, wanted, factor, forced):
    return granted_level(budget, reserved, held, wanted, 1, forced)


@refutes("reserve-is-granted-in-full")
def full_is_over_budget(ledger, journal, amount):
    return ledger.reserve(journal, amount) and ledger.reserved != ledger.budget


@refutes("a-request-keeps-the-sums")
def request_keeps_the_buffer(ledger, journal, workload, request):
    return ledger.request(journal, replace(workload, buffer=0), request)


@refutes("migration-and-removal-leave-no-residue")
def migration_keeps_the_buffer(ledger, journal, workload):
    ledger.buffer -= workload.buffer
    return ledger.start_migration(journal, replace(workload, buffer=0))


@refutes("only-committed-trials-last")
def outermost_write_is_not_logged(journal, owner, name, value):
    (journal.assign if journal.depth > 1 else setattr)(owner, name, value)


@refutes("a-budget-is-rounded-down-once")
def divides_first(total, ratio):
    return overcommitted(total, (1, ratio[1])) * ratio[0]


@refutes("a-value-takes-up-to-its-limit")
def admits_one_more(limit, *rest):
    return admits(replace(limit, most=limit.most + 1), *rest)


@refutes("a-groups-limit-counts-only-that-group")
def a_jobs_limit_counts_nothing(limit, *rest):
    return sharing(limit, *rest) if limit.group else []


@refutes("the-gap-is-ten")
def evicts_its_own(job, alloc):
    return may_evict(replace(job, id="another"), alloc)


@refutes("evictions-form-no-cycle")
def outranks_its_equals(priority, victim):
    return priority == victim or outranks(priority, victim)


@refutes("victims-suffice-and-are-all-needed")
def spares_nobody(job, group, node, holders):
    victims = pick_victims(job, group, node, holders)
    return [it for it in holders if victims and it.job.priority <= victims[0].job.priority]


@refutes("a-group-ends-at-its-count")
def assumes_names_without_gaps(cluster, job_id, allocs, now_s):
    outcome = reconcile(cluster, job_id, allocs, now_s)
    numbered = enumerate(outcome.place, len(allocs))
    return replace(outcome, place=[replace(it, index=index) for index, it in numbered])


@refutes("a-delay-stays-within-its-limits")
def ceiling_is_one_more(policy, attempts, at_s):
    return next_delay_s(replace(policy, max_delay_s=policy.max_delay_s + 1), attempts, at_s)


@refutes("delays-shrink-only-after-a-long-life")
def starts_afresh_a_second_early(policy, attempts, at_s):
    return next_delay_s(policy, attempts, at_s + 1)


@refutes("the-series-are-as-named")
def exponential_is_linear(policy, attempts, at_s):
    if attempts and policy.delay_function == "exponential":
        return attempts[-1].delay_s + policy.delay_s
    return next_delay_s(policy, attempts, at_s)


@refutes("delays-agree")
def fibonacci_starts_late(policy, attempts, at_s):
    return next_delay_s(policy, attempts[1:] if len(attempts) == 2 else attempts, at_s)


@refutes("attempts-in-the-interval-are-spent")
def one_attempt_more(policy, attempts, at_s):
    return has_attempts_left(replace(policy, attempts=policy.attempts + 1), attempts, at_s)


@refutes("due-times-agree")
def a_delay_may_equal_the_interval(alloc):
    policy = alloc.ask.reschedule
    if policy.delay_s == policy.interval_s:
        group = replace(alloc.ask, reschedule=replace(policy, interval_s=policy.interval_s + 1))
        alloc = replace(alloc, job=replace(alloc.job, groups=(group,)))
    return due_at_s(alloc)


@refutes("a-history-is-bounded-and-ends-now")
def unlimited_history_is_never_cut(failed, now_s):
    history = inherited_attempts(failed, now_s)
    return history if failed.ask.reschedule.attempts else (*failed.attempts, history[-1])


@refutes("a-charge-is-the-busiest-phase")
def poststop_is_free(grant):
    return charge(replace(grant, tasks=[it for it in grant.tasks if it.lifecycle != "poststop"]))


@refutes("cores-are-never-shared-between-phases", "charges-agree")
def cores_are_charged_by_phase(grant):
    return charge(replace(grant, tasks=[replace(task, cores=()) for task in grant.tasks]))


@refutes("usage-adds-up")
def usage_is_the_largest(grants):
    return max([usage([grant]) for grant in grants], default=usage([]))


@refutes("a-fit-to-the-last-unit-is-accepted")
def the_last_unit_is_refused(node, *rest):
    return offer(replace(node, memory_mb=node.memory_mb - 1), *rest)


@refutes("dynamic-ports-are-counted-exactly", "a-static-port-is-exclusive")
def ports_are_offered_one_by_one(node, group, holders):
    """So none of a group's ports knows of the others."""
    ports = sorted(group.ports, key=lambda port: not port.static)
    offers = [offer(node, replace(group, ports=(port,)), holders) for port in ports]
    refusals = [it for it in offers if isinstance(it, str)]
    return refusals[0] if refusals else Grant((), 0, tuple(it.ports[0] for it in offers))


@refutes("tasks-get-the-lowest-free-cores")
def tasks_are_offered_one_by_one(node, group, holders):
    if isinstance(grant := offer(node, group, holders), str):
        return grant
    offers = [offer(node, replace(group, tasks=(task,)), holders) for task in group.tasks]
    return replace(grant, tasks=tuple(it.tasks[0] for it in offers))


@refutes("a-mask-is-its-members")
def a_repeat_cancels(positions):
    return reduce(xor, (1 << position for position in positions), 0)


@refutes("a-number-is-free-without-holders")
def the_lowest_stays_free(pool, journal, number):
    lowest = pool.free & 1
    pool.hold(journal, number)
    pool.free |= lowest


@refutes("core-offers-agree")
def the_last_core_is_refused(host, group, ports, choose):
    grant = host.reserve(group, ports, choose)
    return grant if host.cores.free else "cores"


@refutes("port-offers-agree")
def collisions_are_never_ignored(host, group, ports, choose):
    return host.reserve(group, [replace(port, ignore_collision=False) for port in ports], choose)
