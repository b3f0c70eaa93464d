"""Deployments: the record of one version of a job being rolled out.

A new version may be broken, so it replaces the old one step by step, and the deployment counts how
the new allocations (its **members**) fare. It is `running` or `paused` until it ends: `successful`
when all are healthy, `failed`, or `cancelled` by a newer version. rollouts/ has the rules.

>>> Rollout(wanted=3, canaries=1).canarying  # the rest wait until the canary is promoted
True
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DeploymentStatus = Literal["running", "paused", "failed", "successful", "cancelled"]


@dataclass(frozen=True)
class Rollout:
    """One group's part of a deployment."""

    wanted: int
    canaries: int = 0  # wanted
    promoted: bool = False
    placed: int = 0
    healthy: int = 0
    unhealthy: int = 0
    deadline_at_s: int | None = None

    @property
    def canarying(self) -> bool:
        return self.canaries > 0 and not self.promoted


@dataclass(frozen=True)
class Deployment:
    id: str
    job: str
    version: int
    groups: Mapping[str, Rollout]
    status: DeploymentStatus = "running"
    # For the checks: the promotion that a real server's description says that it awaits.
    awaits: Literal["none", "manual", "automatic"] | None = field(default=None, compare=False)

    @property
    def active(self) -> bool:
        return self.status in ("running", "paused")
