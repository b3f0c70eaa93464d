"""Releases: where Nomad changed its behaviour on purpose.

A cluster carries the row of the release that it stands for, and the chapters ask that row wherever
releases differ. The examples show 1.11. A fault that a release fixed is no entry here: the
spec states the promise, and the older releases broke it.

>>> release_of((1, 9, 7)).system_deployments, release_of((1, 11, 3)).system_deployments
(False, True)
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from allocheck.spec.model.records import replace


@dataclass(frozen=True)
class Release:
    """The intended behaviour of the releases from `since` up to the next row."""

    since: tuple[int, int, int]
    # Whether a purge deletes the job's allocations, rather than telling them to stop. Begun in
    # 1.7.3 by pull request 19609.
    purge_deletes_allocs: bool = True
    # Whether a failed allocation whose replacement found no room is marked `stop`, and yet keeps
    # its place. From pull request 12319 in 1.8.1, until 27129 in 1.11.1 left it at `run`.
    unplaced_failure_reads_stop: bool = False
    # Whether a new version of a system job stops its allocations on ineligible nodes, where it
    # cannot update them. Begun in 1.11.0 by commit c844d1378c, whose subject says so.
    stops_outdated_on_ineligible: bool = True
    # Whether an unhealthy allocation with no attempt left fails its deployment at once, rather
    # than at the deadline. Begun in 1.6.0 by pull request 17341.
    deployments_fail_early: bool = True
    # Whether system jobs have deployments. Begun in 1.11.0 by pull request 26708.
    system_deployments: bool = True
    # Whether batch work that a drain stops stays stopped. Begun in 1.11.0 by pull request 26961.
    retires_drained_batch: bool = True
    # Whether the replacement of an unknown allocation follows the reschedule policy. It does from
    # pull request 18701 in 1.5.10 and 1.6.3 until the disconnect block of 1.8.0, and again from
    # 27053 in 1.11.2.
    disconnect_awaits_delay: bool = True
    # Whether a job reads `running` while it has an active deployment, even with nothing live.
    # Begun in 2.0.1 by pull request 27852.
    deployment_keeps_running: bool = False
    # For the checks: whether a node's score counts allocations that were told to stop and still
    # run. Begun in 1.4.0 by pull request 10446.
    scores_stopping: bool = True


LAST_KNOWN = (2, 0, 6)  # as its development build was on 21 August 2026
_OLDEST = Release(
    (1, 3, 14),
    purge_deletes_allocs=False,
    stops_outdated_on_ineligible=False,
    deployments_fail_early=False,
    system_deployments=False,
    retires_drained_batch=False,
    disconnect_awaits_delay=False,
    scores_stopping=False,
)
_NEW_IN_1_11 = ("stops_outdated_on_ineligible", "system_deployments", "retires_drained_batch")
_CHANGES: tuple[tuple[tuple[int, int, int], dict[str, Any]], ...] = (
    ((1, 4, 0), {"scores_stopping": True}),
    ((1, 5, 10), {"disconnect_awaits_delay": True}),
    ((1, 6, 0), {"deployments_fail_early": True, "disconnect_awaits_delay": False}),
    ((1, 6, 3), {"disconnect_awaits_delay": True}),
    ((1, 7, 3), {"purge_deletes_allocs": True}),
    ((1, 8, 0), {"disconnect_awaits_delay": False}),
    ((1, 8, 1), {"unplaced_failure_reads_stop": True}),
    ((1, 11, 0), dict.fromkeys(_NEW_IN_1_11, True)),
    ((1, 11, 1), {"unplaced_failure_reads_stop": False}),
    ((1, 11, 2), {"disconnect_awaits_delay": True}),
    ((2, 0, 1), {"deployment_keeps_running": True}),
)
RELEASES = tuple(
    accumulate(_CHANGES, lambda row, new: replace(row, since=new[0], **new[1]), initial=_OLDEST)
)


def release_of(version: tuple[int, int, int]) -> Release:
    """The row for a version; for one outside the table, the nearest row."""
    return next((row for row in reversed(RELEASES) if row.since <= version), RELEASES[0])


# What a cluster is unless it says otherwise. Stored files leave it out, so it never changes.
USUAL = release_of((1, 11, 3))
