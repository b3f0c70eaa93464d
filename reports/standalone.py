"""A reproduction that needs no allocheck: the job files, the steps, and one fixed script.

Users' text goes only into the JSON files, never into the script or a file's name.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from allocheck.checks.findings import Finding, runs_to_rule_out
from allocheck.nomad import calls
from allocheck.nomad.binaries import Version, version_from
from allocheck.nomad.driver.background import may_act_late
from allocheck.reports.text import printable
from allocheck.reports.words import describe
from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import cores_of
from allocheck.spec.intake import recorded
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import LAST_KNOWN

SCRIPT = "reproduce.py"
_NAMESPACE = "default"
_SOME_ID = "THE-ID"  # the script puts the ID that it looks up in its place
_SOME_TIME = "THE-TIME"  # and a schedule that is due in a moment in this one's
# Which of the script's facts make up the symptom, by rule or else by family.
_SYMPTOMS = {
    "evaluation.no-crash": ("panicked",),
    "evaluation.no-panic": ("panicked",),
    "evaluation.plan-attempts": ("out of plan attempts",),
    "evaluation.comes-to-rest": ("restless",),
    "ports.node-record": ("ports on a node's record",),
    "ports.kept-in-place": ("moved",),
    "cores.kept-in-place": ("moved",),
    "devices.kept-in-place": ("moved",),
    "status.job": ("statuses",),
    "status.summary": ("summaries",),
    "status.children": ("children",),
    "intake.enforced": ("both writes taken",),
    "intake.collected": ("allocations",),
    "status.references": ("dangling",),
    "status.refusal": ("refusals",),
    "progress.drains": ("allocations", "draining"),
    "capacity.as-asked": ("grants",),
    "cores": ("grants",),
    "devices": ("grants",),
    "intake": ("allocations", "reports"),
    "count": ("allocations",),
    "disruption": ("allocations",),
    "preemption": ("allocations",),
    "progress": ("allocations", "blocked"),
    "system": ("allocations", "blocked"),
    "reschedule": ("allocations", "delays"),
    "deployment": ("allocations", "deployments"),
}
_OTHER_SYMPTOM = ("allocations", "placement")
_RUNS_FOR_A_PLACEMENT = 10  # the same nodes must be drawn, which is rarer than the fault
_WATCHERS_ACT_S = 3


def standalone_files(finding: Finding) -> dict[str, str]:
    """By file name."""
    files = {SCRIPT: Path(__file__).with_name(SCRIPT).read_text(encoding="utf-8")}
    version = version_from(finding.provenance.target.removeprefix("Nomad ")) or LAST_KNOWN
    steps = []
    for event, before, after in zip(
        finding.events, finding.clusters, finding.clusters[1:], strict=False
    ):
        actions = list(_actions(before, event, version))
        for action in (each for each in actions if "Job" in (each.get("body") or ())):
            action["job"] = name = f"job-{len(files)}.json"
            files[name] = json.dumps(action.pop("body"), indent=2) + "\n"
        late = [{"sleep": _WATCHERS_ACT_S}] * (may_act_late(before) or may_act_late(after))
        steps.append({"says": printable(describe(event)), "actions": actions + late})
    rule, facts = finding.violation.rule, _facts(finding.clusters[-1])
    names = _SYMPTOMS.get(rule) or _SYMPTOMS.get(rule.partition(".")[0]) or _OTHER_SYMPTOM
    runs = runs_to_rule_out(finding.reproduced, finding.replays or 5)
    plan = {
        "says": printable(
            f"Expected: {finding.violation.expected}. Observed: {finding.violation.observed}."
        ),
        "symptom": {name: facts.get(name, True) for name in names},
        "runs": max(runs, _RUNS_FOR_A_PLACEMENT) if "placement" in names else runs,
        "steps": steps,
    }
    return files | {"steps.json": json.dumps(plan, indent=2) + "\n"}


def _actions(
    before: Cluster, event: ev.Event, version: Version, start: Cluster | None = None
) -> Iterator[dict[str, Any]]:
    """The event's calls, as the script's `Server.act` takes them."""
    tokens = {name: calls.node_secret(_NAMESPACE, name) for name in before.nodes}
    for call in calls.calls_for(before, event, _NAMESPACE, version, start):
        match call:
            case calls.HttpCall():
                yield _request(call)
            case calls.CallById():
                yield _request(call.request(_SOME_ID)) | {"look up": [call.kind, call.name]}
            case calls.RpcCall():
                yield {"rpc": [call.method, call.token, call.arguments]}
            case calls.ClientReport():
                terms = {key: it for key, it in vars(call).items() if key != "allocs"}
                yield {"report": {**terms, "tokens": tokens}}
            case calls.Reconnect():
                yield {"reconnect": [call.node, tokens[call.node]]}
            case calls.Sleep():
                yield {"sleep": call.seconds}
            case calls.Burst():
                yield {"schedulers": True}
                start = before
                for each in call.events:
                    yield from _actions(before, each, version, start)
                    before = recorded(before, each)
            case calls.Enforced():
                yield _request(call.request(call.index)) | {"enforce": [call.job, call.is_present]}
            case calls.RegisterHostVolume():
                greeting = [call.greeting.method, call.greeting.token, call.greeting.arguments]
                yield _request(call.request) | {"volume": [call.alias, greeting]}
            case calls.Claim():
                yield {"claim": [call.alloc.address, call.alloc.live, call.token, call.arguments]}
            case calls.Spawn():
                yield _request(call.request(_SOME_TIME)) | {"child": call.child}
            case calls.Flush():
                yield {"sleep": 1}
            case calls.Restart():
                yield {"restart": True}


def _request(call: calls.HttpCall) -> dict[str, Any]:
    return {"http": [call.method, call.path], "body": call.body}


def _facts(cluster: Cluster) -> dict[str, object]:
    """What the script's `facts` gives on a server that shows the fault. Its other facts, such as
    "panicked", are true or false, and true is the symptom."""
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    kept = [alloc for alloc in cluster.allocs.values() if not alloc.collected]
    statuses = cluster.statuses.items()
    return {
        "allocations": sorted(f"{it.name} {it.desired}" for it in kept),
        "placement": sorted(alloc.address for alloc in live),
        "delays": sorted(f"{it.name} {each.delay_s}" for it in live for each in it.attempts),
        "grants": sorted(
            f"{sum(task.cpu_mhz for task in it.grant.tasks)} MHz {sorted(cores_of(it))} "
            f"{sorted(instance for _, instance in instances_of(it))}"
            for it in live
        ),
        "reports": sorted(f"{it.name} {it.client} {it.healthy}" for it in kept),
        "blocked": sorted(cluster.blocked),
        "statuses": sorted(f"{job_id} {it.status}" for job_id, it in statuses),
        "summaries": sorted(count for _, it in statuses for count in it.summary.values()),
        "children": sorted(f"{key} {n}" for _, it in statuses for key, n in it.children.items()),
        "refusals": sorted(
            f"{job_id}.{group} {'names' if short_of else 'names no'} resource"
            for job_id, groups in cluster.refusals.items()
            for group, short_of in groups.items()
        ),
        "deployments": sorted(f"{it.job} {it.status}" for it in cluster.deployments.values()),
        "draining": sorted(node.name for node in cluster.nodes.values() if node.drain),
    }
