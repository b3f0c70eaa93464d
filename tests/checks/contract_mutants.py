"""For each contract, a slightly wrong version of the first function that it is about.

Each calls the real function with a wrong argument, or spoils its answer, so none depends on how
that function is written.
"""

from functools import reduce
from operator import xor

from allocheck.impl import node_state, predicates, selection, versions
from allocheck.impl.bitsets import Pool
from allocheck.impl.evaluation import reserve_again
from allocheck.impl.ledger import change_granted, overcommitted
from allocheck.impl.preferences import even_spread
from allocheck.impl.ranking import is_candidate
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


@refutes("a-number-is-free-without-holders", "every-port-is-counted-once")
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


@refutes("a-range-holds-its-ports-wherever-it-lies")
def one_number_cannot_be_barred(pool, low, high, barred):
    Pool.__init__(pool, low, high, [it for it in barred if it != 31337])


@refutes("port-counts-agree")
def a_wide_range_is_cut_at_a_word(host, network, port):
    return host.offers(network, port) and host.ports[network.address].free % 2**64 != 0


@refutes("core-charges-agree")
def only_the_first_core_is_charged(host, cores):
    return host.mhz_of(cores[:1])


@refutes("an-update-in-place-keeps-its-cores")
def the_last_core_is_dropped(host, group, tasks):
    return tuple(replace(it, cores=it.cores[:6]) for it in reserve_again(host, group, tasks))


@refutes("amounts-agree")
def disk_is_rounded_down(host, tasks, disk_mb):
    return host.reserve_amounts(tasks, disk_mb - 1)


@refutes("properties-agree")
def the_id_is_the_name(side):
    return predicates.compile_side(side.replace("unique.id", "unique.name"))


@refutes("equalities-agree", "sets-agree", "regexps-agree")
def the_last_character_is_dropped(operator, operand):
    return predicates.compile_test(operator, operand[:-1] if len(operand) > 2 else operand)


@refutes("a-missing-side-fails-alike")
def a_missing_side_passes(constraint):
    test = predicates.compile_constraint(constraint)
    return lambda node: "left" not in node.meta or test(node)


@refutes("orderings-agree")
def python_reads_the_number(text):
    return predicates.parse_number(text.replace("_", ""))


@refutes("versions-agree")
def semver_is_version(operand, semver):
    return versions.compile_requirement(operand, semver=False)


@refutes("scopes-agree")
def only_the_first_datacenter_counts(job, node):
    return predicates.reaches(replace(job, datacenters=job.datacenters[:1]), node)


@refutes("candidates-agree")
def a_down_node_is_a_candidate(ask, node):
    return is_candidate(ask, replace(node, status="ready"))


@refutes("distinct-hosts-agree")
def the_jobs_scope_is_ignored(ask, occupied, name):
    return selection.is_host_free(ask, {it for it in occupied if it[0]}, name)


@refutes("distinct-properties-agree", "a-value-is-admitted-below-any-limit")
def a_limit_is_at_most_two(counts, values, limits):
    return counts.admits(values, [min(it, 2) for it in limits])


@refutes("device-offers-agree")
def the_fourth_instance_is_never_held(ask, device, held):
    return node_state.free_instances(ask, device, {it: 1 for it in held if it[1] != "d"})


@refutes("device-matches-agree")
def only_the_first_constraint_counts(ask, device):
    return predicates.eligible_instances(replace(ask, constraints=ask.constraints[:1]), device)


@refutes("device-preferences-agree")
def nothing_is_avoided(ask, node):
    liked = tuple(it for it in ask.affinities if it.weight > 0)
    return node_state.models_in_order(replace(ask, affinities=liked), node)


@refutes("fits-agree")
def the_dimensions_are_swapped(algorithm, host, free_cpu, free_memory):
    return selection.fit_score(algorithm, host, free_memory, free_memory)


@refutes("penalties-agree")
def no_node_is_penalised(state, job_state, ask, host, preempting, penalised):
    return selection.score_terms(state, job_state, ask, host, preempting, ())


@refutes("affinities-agree")
def a_weight_is_never_negative(preferences, node):
    return abs(preferences.matched_weight(node))


@refutes("spreads-agree")
def the_most_used_is_forgotten(here, fewest, most):
    return even_spread(here, fewest, min(most, 2))


@refutes("the-best-node-is-the-first-of-the-highest")
def the_order_is_by_name(queue):
    return sorted(queue.in_order())


@refutes("a-replacement-knows-its-past")
def every_disk_is_sticky(group, previous):
    return previous.node


@refutes("the-evictable-agree")
def a_job_evicts_itself(job, host):
    return selection.evictable(replace(job, id="else"), host)


@refutes("two-victims-agree", "four-victims-agree")
def no_victim_is_spared(state, ask, host, taken):
    return taken


@refutes("a-job-preempts-only-by-its-own-switch")
def victims_come_first(state, job):
    return selection.passes(state, job)[::-1]
