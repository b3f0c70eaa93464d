"""Faults of placement, preemption, rescheduling and the ledger."""

from allocheck.checks.planted.base import Fault, fault
from allocheck.checks.planted.patches import Patch

FAULTS = (
    fault(
        "port-inflation", "ports.node-record",
        "a preemption trial notes its victims' ports in a record that it shares with the node",
        "selection:make_room",
        "state.vacate(taken[-1])",
        "state.vacate(taken[-1]); shallow = vars(book.node).copy(); "
        "shallow['recorded_ports'] += tuple(port.number for port in taken[-1].grant.ports); "
        "book.node = type(book.node)(**shallow)",
    ),
    fault(
        "core-reassignment", "cores.kept-in-place",
        "an in-place update keeps its trial's cores",
        "evaluation:Evaluation.update_in_place",
        "book.reserve(ask.group, (), None, alloc.grant)",
        "(trial := book.reserve(ask.group, (), None))",
        "if possible:",
        "if possible and (tasks := tuple(replace(old, cores=new.cores, cpu_mhz=new.cpu_mhz) "
        "for old in tasks for new in trial.tasks if new.name == old.name)):",
    ),
    fault(
        "distinct-property-reschedule", "constraints.distinct-property",
        "the stop of a failed allocation is subtracted from a count that it was not in",
        "census:Census.admits",
        "0) >= limit",
        "0) - sum(it.client == 'failed' and it.stopped_in == self._state.commits + 1 and "
        "value in self.values(self._state.books[it.node].node) "
        "for it in self._family.allocs.values()) >= limit",
    ),
    fault(
        "speculative-commit", "progress.placed",
        "scoring a full node commits the trial, so merely asking reserves there",
        "selection:appraise",
        "transaction():", "transaction() as trial:", "return lack", "return trial.commit() or lack",
    ),
    fault(
        "forced-minimum", "elastic.grant",
        "the forced minimum is taken as an increment",
        "ledger:change_granted",
        "held + allowed < forced_minimum", "allowed < forced_minimum",
        "forced_minimum - held", "forced_minimum",
    ),
    fault(
        "reserved-memory-ignored", "capacity.fits",
        "a node's reserved memory is handed out",
        "books:Book.__init__", "node.memory_mb - kept.memory_mb", "node.memory_mb",
    ),
    fault(
        "disk-unchecked", "capacity.fits",
        "disk is accounted for, but never checked",
        "books:Book.reserve",
        "self.disk.reserve(journal, group.disk_mb)", "[self.disk.reserve(journal, group.disk_mb)]",
    ),
    fault(
        "poststart-uncharged", "capacity.fits",
        "a poststart task is charged as if the main tasks had ended",
        "charges:charge",
        "_PHASES[task.lifecycle]", "_PHASES[task.lifecycle.replace('poststart', 'poststop')]",
    ),
    fault(
        "range-one-too-long", "ports.as-asked",
        "a range of ports or cores includes the number after its end",
        "bitsets:Pool.__init__", "high - low + 1", "high - low + 2",
    ),
    fault(
        "reserved-port-granted", "ports.as-asked",
        "a static port is not checked against the node's reserved ports",
        "bitsets:Pool.is_free", " and number not in self.barred", "",
    ),
    fault(
        "shared-port-freed", "ports.exclusive",
        "a number is freed when its first holder leaves, not its last",
        "bitsets:Pool.release", "number, -1) == 0", "number, -1) >= 0",
    ),
    fault(
        "reserved-core-granted", "cores.as-asked",
        "a node's reserved cores are handed out",
        "books:Book.__init__", "gaps.union(kept.cores)", "gaps",
    ),
    fault(
        "stale-feasibility", "constraints.suitable-node",
        "a node's verdict is remembered after its meta changes",
        "compiled:CompiledGroup.suits", " or known[0] is not node", "",
    ),
    fault(
        "numbers-as-text", "constraints.suitable-node",
        "ordering operators compare numbers as text",
        "predicates:_compile_ordering", "bound = _number(operand)", "bound = None",
    ),
    fault(
        "ineligible-placement", "constraints.ready-node",
        "eligibility is not checked",
        "ranking:Ranking._enter", "book.node.takes_work", "book.node.status == 'ready'",
    ),
    fault(
        "hosts-by-group", "constraints.distinct-hosts",
        "a job's distinct_hosts is applied to each group on its own",
        "compiled:CompiledGroup.__init__",
        "host_scopes.append(scope)", "host_scopes.append(group.name)",
    ),
    fault(
        "removed-group-stays", "count.at-most",
        "a group that is removed from its job is not stopped",
        "counted:_sweep", "alloc.holds or counts or is_stale",
        "(ask or not run.family.groups) and (alloc.holds or counts or is_stale)",
    ),
    fault(
        "index-from-one", "count.names",
        "new indexes are counted from one",
        "counted:_shortfall", "range(ask.group.count)", "range(1, ask.group.count + 1)",
    ),
    fault(
        "batch-reruns", "count.finished-stays-finished",
        "completed batch work is treated as a service's",
        "counted:_counts", "job.type == 'batch'", "False",
    ),
    fault(
        "return-wakes-nothing", "progress.placed",
        "a node that comes back wakes no blocked job",
        "intake:_record_node",
        "ev.NodeDown) else", "ev.NodeDown | ev.NodeUp) else",
    ),
    fault(
        "batch-never-lost", "progress.lost",
        "a node's going down does not reach its batch jobs",
        "intake:_record_node", "('service', 'batch')", "('service',)",
    ),
    fault(
        "victim-forgotten", "progress.wakes",
        "a victim's job is not evaluated",
        "evaluation:Evaluation.place", "self.evicted_jobs.add(victim.job.id)", "pass",
    ),
    fault(
        "gap-of-nine", "preemption.outranked",
        "nine priorities are taken for enough to evict",
        "selection:make_room", "- PRIORITY_GAP", "- PRIORITY_GAP + 1",
    ),
    fault(
        "switch-ignored", "preemption.outranked",
        "any type's switch turns preemption on for all",
        "ranking:Ranking.best", "self.ask.job.type in state.preemption", "state.preemption",
    ),
    fault(
        "one-attempt-more", "reschedule.attempts",
        "the attempts are compared with <=",
        "backoff:within_budget", "< policy.attempts", "<= policy.attempts != 0",
    ),
    fault(
        "delay-never-grows", "reschedule.history",
        "an exponential delay is not doubled",
        "backoff:backoff_s", "delay_s << 1", "delay_s",
    ),
    fault(
        "no-timer", "reschedule.follow-up",
        "a delayed reschedule sets no timer",
        "counted:_set_timers", "follow_up_at_s=at_s", "follow_up_at_s=None",
    ),
    fault(
        "pending-placed-again", "system.once-a-node",
        "a system allocation counts only once it is running",
        "everywhere:_vacancies", "last.live or", "(last.live and last.client == 'running') or",
    ),
    fault(
        "system-ignores-eligibility", "system.every-node",
        "a node that becomes eligible gets no system allocations",
        "intake:_record_node",
        "if reaches(job, node)", "if reaches(job, node) and not isinstance(event, ev.SetEligible)",
    ),
    fault(
        "empty-range-crash", "evaluation.no-crash",
        "a dynamic port is drawn from an empty range",
        "books:Book._reserve_port", "if pool.free:", "if pool.usable:",
    ),
    fault(
        "dry-run-commits", "purity.dry-run",
        "a dry run that places everything is committed",
        "scheduler:Implementation.advance",
        "transaction():", "transaction() as trial:",
        "return frozenset(self", "unplaced = frozenset(self",
        ").unplaced)", ").unplaced); return unplaced or trial.commit() or unplaced",
    ),
    fault(
        "pressure-adds-up", "elastic.sums",
        "a request's pressure is added to the last one's, instead of replacing it",
        "ledger:Ledger.request", " - workload.pressure", "",
    ),
    fault(
        "ties-to-highest", "agreement.same-cluster",
        "ties between nodes go to the highest name",
        "league:League.in_order",
        "sorted(scores, key=lambda name: (-scores[name], name))",
        "sorted(scores, key=lambda name: (scores[name], name), reverse=True)",
    ),
    # In the spec too, so the two agree and every step is allowed. Only liveness is broken.
    Fault(
        "equals-evict", "evaluation.comes-to-rest",
        "by design, a job may evict one of equal priority",
        (
            Patch("spec.preemption.priorities:outranks", "PRIORITY_GAP", "0"),
            Patch("impl.selection:make_room", "- PRIORITY_GAP", ""),
        ),
    ),
)  # fmt: skip
