"""A target is anything that schedules."""

from typing import Literal, Protocol, get_args

from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event

# What a scenario can use beyond nodes, and service jobs that ask for cpu and memory.
Feature = Literal[
    "batch", "system", "sysbatch", "groups", "tasks", "lifecycle",
    "disk", "cores", "core-gaps", "reserved",
    "static-ports", "dynamic-ports", "host-networks", "ignore-collision",
    "datacenters", "drivers", "constraints", "distinct-hosts", "distinct-property",
    "node-down", "eligibility", "meta-changes",
    "scaling", "updates", "stopping", "evaluate", "dry-run",
    "failures", "reschedule", "preemption", "clock", "elastic", "variation",
    "deployments", "canaries", "system-deployments", "drains", "alloc-stop", "timers",
    "disconnects", "reconnect-strategies", "sticky", "memory-max", "addresses", "topology",
    "devices", "device-ids", "namespaces", "pools", "wildcards", "node-changes", "prefixes",
    "affinity", "spread", "algorithms", "all-at-once", "bursts", "no-deadline", "no-main-task",
    "volumes", "dynamic-volumes", "per-alloc", "gc", "restart", "periodic", "parameterized",
    "reverts", "enforced-writes", "stop-on-client", "device-affinity", "max-run", "node-limit",
    "old-clients", "wide-bursts", "edges", "csi",
    "selectors", "no-services", "no-finish", "text-order",
]  # fmt: skip
# These narrow the scenarios to what an `Adapter` can be told, so no other target has them.
_OF_ADAPTERS: frozenset[Feature] = frozenset({"selectors", "no-services", "no-finish"})
# So does "text-order", for a target that orders numbers as text: it is asked to order none.
ALL_FEATURES: frozenset[Feature] = frozenset(get_args(Feature)) - _OF_ADAPTERS - {"text-order"}
# A target that names no features was written before the others existed, or in ignorance of them.
_FIRST_FEATURES = frozenset(get_args(Feature)[: get_args(Feature).index("volumes")])


class Target(Protocol):
    """Subclass this to inherit the defaults; `reset` and `apply` are yours to write."""

    features: frozenset[Feature] = _FIRST_FEATURES
    # Whether one scenario always gives one run. If not, replays are repeated.
    deterministic: bool = True
    # Whether the scheduler runs elsewhere. If so, an exception is the adapter's, not a crash.
    external: bool = False

    def reset(self) -> Cluster:
        """Start again from an empty cluster, and return it."""

    def apply(self, event: Event) -> Cluster:
        """Apply an event, come to rest, and return the cluster. No-ops are never passed in."""

    def look_again(self) -> Cluster | None:
        """Wait longer for the last event's effects. None where nothing can happen late."""
        return None

    def log(self) -> str:
        """What the scheduler logged since the last reset, to keep with a finding."""
        return ""

    def explain(self, wanted: bool) -> None:
        """From the next `reset` on, whether to record more for `account` and `log`, at a cost."""
        return

    def account(self) -> tuple[str, ...]:
        """The scheduler's own account of the last event, as plain lines for a report."""
        return ()

    def close(self) -> None:
        """Release what the target holds. The next `reset` starts a fresh one."""
        return
