"""The scheduler's configuration."""

from msgspec import field

from allocheck.nomad.records.base import Record, to_nomad
from allocheck.nomad.wire import Json
from allocheck.spec.model import Cluster, JobType, replace

SETTINGS_PATH = "operator/scheduler/configuration"
_PREEMPTION_SWITCHES: dict[JobType, str] = {
    "service": "ServiceSchedulerEnabled",
    "batch": "BatchSchedulerEnabled",
    "system": "SystemSchedulerEnabled",
    "sysbatch": "SysBatchSchedulerEnabled",
}


class Settings(Record):
    algorithm: str = field(name="SchedulerConfig.SchedulerAlgorithm")
    oversubscription: bool = field(name="SchedulerConfig.MemoryOversubscriptionEnabled")
    node_limit: int = field(name="SchedulerConfig.NodeLimitForFeasibilityChecks")
    switches: dict[str, bool] = field(name="SchedulerConfig.PreemptionConfig")


def with_settings(cluster: Cluster, record: Settings) -> Cluster:
    preempting = (kind for kind, it in _PREEMPTION_SWITCHES.items() if record.switches.get(it))
    return replace(
        cluster,
        preemption=frozenset(preempting),
        algorithm="spread" if record.algorithm == "spread" else "binpack",
        oversubscription=record.oversubscription,
        node_limit=record.node_limit,
    )


def settings_payload(cluster: Cluster) -> Json:
    """A server takes them without the wrapper in which it gives them."""
    switches = {it: kind in cluster.preemption for kind, it in _PREEMPTION_SWITCHES.items()}
    settings: Json = to_nomad(Settings, cluster)["SchedulerConfig"]
    return settings | {"PreemptionConfig": switches}
