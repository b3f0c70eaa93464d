"""Rules judge; they never schedule. The same rules judge every target."""

from allocheck.spec.rules import (
    capacity,
    constraints,
    cores,
    count,
    evaluation,
    ports,
    preemption,
    progress,
    reschedule,
    sameness,
    system,
)
from allocheck.spec.rules.base import Rule

# One cause often breaks several rules in one step, and only the first is reported. So those
# that lie nearest to a cause come first, and those that see its consequences come last.
RULES: tuple[Rule, ...] = (
    evaluation.no_crash,
    evaluation.no_panic,
    evaluation.plan_attempts,
    evaluation.comes_to_rest,
    sameness.dry_run,
    ports.node_record,
    ports.kept_in_place,
    cores.kept_in_place,
    ports.as_asked,
    cores.as_asked,
    capacity.as_asked,
    ports.exclusive,
    cores.exclusive,
    capacity.fits,
    constraints.ready_node,
    constraints.suitable_node,
    constraints.distinct_hosts,
    constraints.distinct_property,
    preemption.outranked,
    preemption.needed,
    reschedule.attempts,
    reschedule.delay,
    reschedule.history,
    reschedule.chain,
    count.finished_stays_finished,
    count.justified,
    count.at_most,
    count.right_names,
    system.once_a_node,
    system.nowhere_else,
    progress.lost,
    reschedule.follow_up,
    progress.placed,
    progress.wakes,
    system.every_node,
    preemption.placed,
    sameness.same_cluster,
)
RULES_BY_ID = {rule.id: rule for rule in RULES}
