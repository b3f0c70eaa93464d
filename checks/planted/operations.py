"""Faults of deployments, drains, disconnects, devices, scope, scoring and status."""

from allocheck.checks.planted.base import fault

FAULTS = (
    fault(
        "timers-ring-late", "progress.wakes",
        "timers are looked at only 5 s after they are due",
        "intake:_concerned", "if at_s <= state.now_s]", "if at_s + 5 <= state.now_s]",
    ),
    fault(
        "resubmit-keeps-priority", "intake.job",
        "a job that is submitted again keeps its first priority",
        "intake:register", "    if isinstance(change, ev.Scale) or", "    spec = replace(spec, "
        "priority=(old or spec).priority)\n    if isinstance(change, ev.Scale) or",
    ),
    fault(
        "budget-ignores-health", "disruption.max-parallel",
        "a rolling update does not wait for health",
        "pacing:Pace.__init__", "if deployment and self.rolling else ()", "if False else ()",
    ),
    fault(
        "deadline-runs-while-paused", "deployment.fails-for-cause",
        "a paused deployment fails at its deadline",
        "deployer:_Watch.look", "running and self._is_late(it)", "self._is_late(it)",
    ),
    fault(
        "revert-forgotten", "deployment.reverts",
        "auto_revert is read, but nothing is brought back",
        "deployer:_Watch.fail", "wanted and stable", "wanted and False and stable",
    ),
    fault(
        "promotes-unasked", "deployment.earned",
        "healthy canaries are promoted without auto_promote",
        "deployer:_Watch._promotes_itself", "self.policies[name].auto_promote and ", "",
    ),
    fault(
        "system-update-unpaced", "disruption.max-parallel",
        "a system deployment replaces every allocation at once",
        "everywhere:schedule_everywhere", "max(0, pace.budget)", "len(replacing)",
    ),
    fault(
        "healthy-stopped-first", "disruption.justified",
        "scaling down keeps failed allocations",
        "counted:_without_surplus", "4 * (it.client == 'failed')", "-4 * (it.client == 'failed')",
    ),
    fault(
        "drain-unpaced", "disruption.drain",
        "a drain ignores migrate.max_parallel",
        "drainer:_next_batch", "it.migrate_parallel - it.count", "it.migrate_parallel",
    ),
    fault(
        "stopped-alloc-dropped", "progress.wakes",
        "an allocation that an operator stops is not replaced",
        "counted:_review", "alloc.migration != 'retire'", "alloc.node in run.state.draining",
    ),
    fault(
        "both-survive", "reconnect.one-survives",
        "an original that loses a reconnect is not stopped",
        "reconnects:settle_reconnects", "run.stop(original)", "pass",
    ),
    fault(
        "pending-never-lost", "reconnect.unknown",
        "what had not started when its node fell silent is neither unknown nor lost",
        "evaluation:Evaluation.is_gone", "return not alloc.job.per_node", "return False",
    ),
    fault(
        "unhealthy-device-granted", "devices.as-asked",
        "an instance's health is checked for the node, but not when one is picked",
        "books:Book._reserve_device",
        "eligible_instances(ask, device)",
        "eligible_instances(ask, replace(device, unhealthy=()))[::-1]",
    ),
    fault(
        "device-not-held", "devices.exclusive",
        "an instance that is picked is not marked as held",
        "books:Book._reserve_device", "(device.name, it) not in held", "True",
    ),
    fault(
        "memory-max-always", "capacity.memory-max",
        "memory_max is granted with oversubscription off",
        "evaluation:Evaluation.place", "if state.oversubscription:", "if True:",
    ),
    fault(
        "one-speed-for-all", "capacity.as-asked",
        "every core is charged at the speed of the node's first",
        "books:Book._reserve_units", "self.speeds[core]", "self.speeds[self.node.cores[0]]",
    ),
    fault(
        "first-address-only", "progress.placed",
        "only the first address of a host network is tried",
        "books:Book._reserve_port",
        "network.name != port.network",
        "network is not next((it for it in self.node.networks if it.name == port.network), None)",
    ),
    fault(
        "pool-ignored", "constraints.suitable-node",
        "a job in the default pool sees every node",
        "predicates:in_scope", "pool != 'all'", "pool not in ('all', 'default')",
    ),
    fault(
        "wildcard-as-prefix", "progress.placed",
        "a wildcard is understood only at the end of a pattern",
        "predicates:in_scope",
        "fnmatchcase(datacenter, pattern)", "datacenter.startswith(pattern.removesuffix('*'))",
    ),
    fault(
        "namespace-dropped", "preemption.placed",
        "a job takes its namesake in another namespace for itself",
        "selection:make_room",
        "alloc.job.id != ask.job.id", "alloc.job.id.split('::')[-1] != ask.job.id.split('::')[-1]",
    ),
    fault(
        "new-memory-unseen", "progress.placed",
        "a node that registers again keeps its old memory",
        "books:Book.register", "self.journal.assign(self.memory, 'budget', budget)", "pass",
    ),
    fault(
        "sticky-ignored", "score.sticky",
        "a sticky disk gives no preference",
        "ranking:Ranking.best", "previous and self.ask.group.sticky", "False",
    ),
    fault(
        "affinity-inverted", "score.not-worse",
        "an affinity counts where it does not match",
        "preferences:Preferences.affinity", "if test(node)", "if not test(node)",
    ),
    fault(
        "spread-packs", "score.not-worse",
        "an even spread rewards the values in use",
        "preferences:Preferences._boost", "else fewest - here", "else here - fewest",
    ),
    fault(
        "algorithm-ignored", "score.not-worse",
        "the spread algorithm packs",
        "selection:appraise", "state.algorithm == 'spread'", "False",
    ),
    fault(
        "status-by-prefix", "status.job",
        "a job reads pending while any job whose ID begins with its own is blocked",
        "state:State.snapshot",
        "family.status(family.job, name in self.blocked)",
        "JobStatus(family.status(family.job, any(x.startswith(name) for x in self.blocked)).status,"
        "(true := family.status(family.job, name in self.blocked)).summary, true.waiting)",
    ),
    fault(
        "reason-withheld", "status.refusal",
        "a refusal names no resource when preemption was tried",
        "evaluation:Evaluation.place",
        "earlier.union(reasons)",
        "earlier if ask.job.type in state.preemption else earlier.union(reasons)",
    ),
    fault(
        "burst-loses-evaluations", "count.at-most",
        "of a burst's evaluations, only the last event's are kept",
        "intake:record", "state.commits += 1", "state.commits += 1; state.queue.clear()",
    ),
)  # fmt: skip
