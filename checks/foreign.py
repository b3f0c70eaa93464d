"""Someone else's scheduler as a target."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from allocheck.spec.cluster import Cluster
from allocheck.spec.errors import InputError, TargetError
from allocheck.spec.events import Event
from allocheck.spec.target import ALL_FEATURES, Target


def load_factory(name: str) -> Callable[[], Target]:
    module, colon, path = name.partition(":")
    if not (module and colon and path):
        raise InputError(f"--target {name}: expected MODULE:FACTORY, such as mine.adapter:Adapter")
    if os.getcwd() not in sys.path:  # as with `python -m`
        sys.path.insert(0, os.getcwd())
    try:
        factory = reduce(getattr, path.split("."), importlib.import_module(module))
    except Exception as error:
        raise InputError(f"--target {name}: {type(error).__name__}: {error}") from None
    if not callable(factory):
        raise InputError(f"--target {name}: {path} is neither a class nor a function")
    return factory


class Foreign(Target):
    """Checks what an adapter hands back, so that its slips are errors and never findings."""

    def __init__(self, factory: Callable[[], Target]) -> None:
        try:
            self._inner = inner = factory()
        except Exception as error:
            raise TargetError(f"the target's factory raised {error!r}") from error
        if Target not in type(inner).__mro__:
            raise TargetError(f"the target's factory gave {inner!r}, not an allocheck.model.Target")
        if unknown := set(inner.features) - ALL_FEATURES:
            known = ", ".join(sorted(ALL_FEATURES))
            raise TargetError(
                f"the target claims the unknown feature {min(unknown)!r}; of: {known}"
            )
        self.features = frozenset(inner.features)
        self.deterministic, self.external = inner.deterministic, inner.external

    def reset(self) -> Cluster:
        try:
            return _checked(self._inner.reset())
        except Exception as error:
            raise TargetError(f"the target's reset failed: {error!r}") from error

    def apply(self, event: Event) -> Cluster:
        return _checked(self._inner.apply(event))

    def look_again(self) -> Cluster | None:
        later = self._inner.look_again()
        return later and _checked(later)

    def log(self) -> str:
        return self._inner.log()

    def close(self) -> None:
        self._inner.close()


def _checked(cluster: object) -> Cluster:
    if not isinstance(cluster, Cluster):
        raise TargetError(f"the target gave {type(cluster).__name__}, not a Cluster")
    for key, alloc in cluster.allocs.items():
        if key != alloc.id or alloc.node not in cluster.nodes or not alloc.job.group(alloc.group):
            raise TargetError(
                f"the target's allocation {key!r} must be keyed by its ID, lie on one of the "
                "cluster's nodes, and belong to a group of its job"
            )
    # Copied, since an adapter may well hand out the tables that it goes on changing.
    return replace(
        cluster,
        nodes=dict(cluster.nodes),
        jobs=dict(cluster.jobs),
        allocs=dict(cluster.allocs),
        blocked=frozenset(cluster.blocked),
    )
