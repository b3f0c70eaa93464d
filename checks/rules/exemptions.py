"""The exemptions that several families of rules share. The others stand beside their rules."""

from allocheck.checks.rules.base import Exemption
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S

TIMER_EARLY = Exemption(
    "timer-early",
    f"What a timer sets off happened at most {TIMER_EARLY_S} s before it was due.",
    "Source: `createLaterEvals` batches follow-ups in windows of 5 s, and `updateByReschedulable` "
    "takes what is due within 1 s.",
)
TIMER_LATE = Exemption(
    "timer-late",
    f"A timer came due less than {TIMER_LATE_S} s ago.",
    "Times are read in whole seconds, and the drainer and the deployment watcher batch their "
    "updates (source: `NewNodeDrainer`, `NewAllocUpdateBatcher`).",
)
CHANGED_IN_BURST = Exemption(
    "changed-in-burst",
    "The same burst changed the job or node in question, and what the plan was made on cannot be "
    "read off the cluster afterwards.",
    "Docs, how scheduling works: schedulers work optimistically, each on a snapshot of its own.",
)
PURGED_IN_BURST = Exemption(
    "purged-in-burst",
    "The same burst may have placed allocations of a job that it then purged, which leaves no "
    "trace.",
    "Pull request 19609: a purge deletes the job's allocations.",
)
STALE_SNAPSHOT = Exemption(
    "stale-snapshot",
    "Several schedulers were at work, so what each node held when it was looked at is unknown.",
    "Docs, how scheduling works: schedulers work optimistically, each on a snapshot of its own.",
)
RECONNECTING_NODE = Exemption(
    "reconnecting-node",
    "The node in question came back in this step, and may not have been ready yet for the plan.",
    "Source: `UpdateStatus` keeps a node initializing until it has reported its allocations.",
)
DEVICE_ORDER = Exemption(
    "device-order",
    "On this node, one way to meet one of the group's device asks could starve another.",
    "Source: `createOffer` meets one ask at a time, and nothing goes back on a choice.",
)
MIXED_CORE_SPEEDS = Exemption(
    "mixed-core-speeds",
    "The group asks for cores on a node whose cores differ in speed, where the pick decides the "
    "fit and freeing a core can spoil it.",
    "Source: `coreSelector` picks cores by number, before their MHz are checked.",
)
RETIRED_BEFORE_PROMISED = Exemption(
    "drained-batch-replaced",
    "Before 1.11.0, batch work that a drain or an operator stopped is placed again, or is not.",
    "Pull request 26961 settled it; until then the docs of `alloc stop` promised a replacement.",
)
