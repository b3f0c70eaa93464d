"""The `volumes` rules for CSI volumes."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Verdict, step_rule
from allocheck.checks.rules.differences import mismatches
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation import csi
from allocheck.spec.model import Alloc, Cluster, CsiVolume


@step_rule(
    "volumes.claims",
    "The target holds each CSI volume as it was registered, with just those claims of running "
    "allocations that its access mode allows.",
    rank=2060,
    evidence="Source: `CSIVolume.Claim` refuses a claim that the access mode does not allow.",
    severity="critical",
)
def claims(step: Step) -> Iterator[Verdict]:
    for key in sorted(step.sent.csi_volumes.keys() | step.after.csi_volumes.keys()):
        sent, held = step.sent.csi_volumes.get(key), step.after.csi_volumes.get(key)
        if sent and held and _claims(step, sent) != _claims(step, held):
            yield Breach(f"volume {key} has {_claims(step, sent)}", f"it has {_claims(step, held)}")
        else:
            yield from mismatches(f"volume {key}", sent, held)


def _claims(step: Step, volume: CsiVolume) -> str:
    """In words, since a real server's IDs differ from run to run."""
    known = {**step.before.allocs, **step.after.allocs}
    told = [
        f"{role} {known[it].address if it in known else 'that is gone'}"
        for role, ids in (("reader", volume.readers), ("writer", volume.writers))
        for it in ids
    ]
    return ", ".join(sorted(told)) or "no claim"


@step_rule(
    "volumes.reachable",
    "An allocation is placed only where each of its CSI volumes can be attached: the volume is "
    "registered, the node's plugin is healthy and in its topology, and no other job's claim keeps "
    "a writer out.",
    rank=4017,
    only_if="placed",
    evidence="Source: `CSIVolumeChecker` filters nodes by each of these.",
    severity="critical",
)
def reachable(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if it.ask.volumes):
        reasons = [_why_not(it, alloc) for it in step.snapshots if alloc.node in it.nodes]
        if all(reasons):
            expected = f"{alloc.name} may not run on {alloc.node}: {reasons[-1]}"
            yield Breach(expected, "it was placed there")


def _why_not(cluster: Cluster, alloc: Alloc) -> str | None:
    node = cluster.nodes[alloc.node]
    return csi.why_unusable(cluster, alloc.job.id, alloc.ask, alloc.index, node)


@step_rule(
    "volumes.node-limit",
    "No placement gives a node's live allocations more of a plugin's volumes than its limit.",
    rank=4018,
    only_if="placed",
    evidence="Source: `CSIVolumeChecker` filters a node that has reached its `MaxVolumes`.",
)
def node_limit(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if it.ask.volumes):
        live = [it for it in step.live_in(alloc.placed_in) if it.node == alloc.node]
        # A burst may have changed the limit.
        plugins = [it for node in step.states(alloc.node) for it in node.csi_plugins]
        for name in sorted({it.name for it in plugins}):
            limits = [it.max_volumes for it in plugins if it.name == name]
            held = csi.attached(step.after, name, csi.volumes_of(live))
            if all(limits) and len(held) > max(limits) and held & set(csi.volumes_of([alloc])):
                expected = f"{alloc.node} takes at most {max(limits)} of the volumes of {name}"
                yield Breach(expected, f"with {alloc.name} it has {len(held)}")
