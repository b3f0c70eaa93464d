"""A user's own `Target`."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from allocheck.checks.targets.loading import calling
from allocheck.errors import TargetError
from allocheck.spec.model import Alloc, Cluster, Grant, Job, Node
from allocheck.spec.model.events import Event
from allocheck.target import ALL_FEATURES, Target


class Foreign(Target):
    """Checks what an adapter does and hands back, so that its slips are errors, not findings."""

    def __init__(self, inner: Target) -> None:
        self.inner = inner
        if Target not in type(inner).__mro__:
            raise TargetError(
                f"the target's factory gave {inner!r}, not an allocheck.model.Target; "
                "subclass that, or allocheck.Adapter"
            )
        with calling("features"):
            self.features = frozenset(inner.features)
        if unknown := sorted(map(repr, self.features - ALL_FEATURES)):
            known = ", ".join(sorted(ALL_FEATURES))
            raise TargetError(f"the target claims the unknown feature {unknown[0]}; of: {known}")
        self.deterministic, self.external = inner.deterministic, inner.external

    def reset(self) -> Cluster:
        with calling("reset"):
            return _checked(self.inner.reset())

    def apply(self, event: Event) -> Cluster:
        # In this process, an exception is the scheduler's crash, which is the judge's to see.
        with calling("apply") if self.external else redirect_stdout(sys.stderr):
            cluster = self.inner.apply(event)
        return _checked(cluster)

    def look_again(self) -> Cluster | None:
        with calling("look_again"):
            later = self.inner.look_again()
        return later and _checked(later)

    def log(self) -> str:
        with calling("log"):
            return str(self.inner.log() or "")

    def explain(self, wanted: bool) -> None:
        with calling("explain"):
            if (explain := self._own("explain", wanted)) is not None:
                explain(wanted)

    def account(self) -> tuple[str, ...]:
        with calling("account"):
            account = self._own("account")
            told = (account() if account else None) or ()
            return tuple(told.splitlines() if isinstance(told, str) else map(str, told))

    def _own(self, name: str, *arguments: object) -> Callable[..., Any] | None:
        """An adapter that is older than a method may use its name for something else."""
        member: object = getattr(self.inner, name, None)
        if not callable(member):
            return None
        try:
            inspect.signature(member).bind(*arguments)
        except (TypeError, ValueError):
            return None
        return member

    def close(self) -> None:
        with calling("close"):
            self.inner.close()


def _checked(cluster: object) -> Cluster:
    if not isinstance(cluster, Cluster):
        raise TargetError(f"the target gave {type(cluster).__name__}, not a Cluster")
    for part, kind in (("nodes", Node), ("jobs", Job), ("allocs", Alloc)):
        table = getattr(cluster, part)
        if not isinstance(table, Mapping) or not all(
            isinstance(key, str) and isinstance(value, kind) for key, value in table.items()
        ):
            raise TargetError(f"the target's {part} must be a mapping from text to {kind.__name__}")
    for key, alloc in cluster.allocs.items():
        whole = isinstance(alloc.job, Job) and isinstance(alloc.grant, Grant)
        if not (
            whole
            and key == alloc.id
            and alloc.node in cluster.nodes
            and alloc.job.group(alloc.group)
        ):
            raise TargetError(
                f"the target's allocation {key!r} must be keyed by its ID, lie on one of the "
                "cluster's nodes, have a Grant, and belong to a group of its Job"
            )
    # Copied, since an adapter may well hand out the tables that it goes on changing.
    with calling("cluster"):
        return replace(
            cluster,
            nodes=dict(cluster.nodes),
            jobs=dict(cluster.jobs),
            allocs=dict(cluster.allocs),
            blocked=frozenset(cluster.blocked),
        )
