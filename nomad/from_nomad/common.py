"""What several kinds of record have."""

from collections.abc import Callable
from datetime import datetime

from allocheck.nomad.wire import Json
from allocheck.spec.model import Lifecycle

Clock = Callable[[float], int]  # from Unix time to the cluster's seconds


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def lifecycle_of(record: Json | None) -> Lifecycle:
    """After the start, a sidecar is charged as any other task is."""
    hook: Lifecycle = record["Hook"] if record else "main"
    return "prestart-sidecar" if record and hook == "prestart" and record["Sidecar"] else hook


def ports_of(network: Json) -> list[Json]:
    return [*(network.get("ReservedPorts") or ()), *(network.get("DynamicPorts") or ())]
