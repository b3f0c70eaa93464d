"""A reproduction that needs no allocheck: the job files, the steps, and one fixed script.

Users' text goes only into the JSON files, never into the script or a file's name.
"""

import json
from pathlib import Path
from typing import Any

from allocheck.checks.findings import Finding, runs_to_rule_out
from allocheck.nomad.calls import RpcCall, call_for, node_secret
from allocheck.reports.text import printable
from allocheck.reports.words import describe
from allocheck.spec import events as ev
from allocheck.spec.cluster import Cluster

SCRIPT = "reproduce.py"
_NAMESPACE = "default"
# Which of the script's facts make up the symptom, by rule or else by family.
_SYMPTOMS = {
    "evaluation.no-crash": ("panicked",),
    "evaluation.no-panic": ("panicked",),
    "evaluation.plan-attempts": ("out of plan attempts",),
    "ports.node-record": ("ports on a node's record",),
    "ports.kept-in-place": ("moved",),
    "cores.kept-in-place": ("moved",),
    "count": ("allocations",),
    "preemption": ("allocations",),
    "progress": ("allocations", "blocked"),
    "system": ("allocations", "blocked"),
    "reschedule": ("allocations", "delays"),
}
_OTHER_SYMPTOM = ("allocations", "placement")
_RUNS_FOR_A_PLACEMENT = 10  # the same nodes must be drawn, which is rarer than the fault


def standalone_files(finding: Finding) -> dict[str, str]:
    """By file name."""
    files = {SCRIPT: Path(__file__).with_name(SCRIPT).read_text(encoding="utf-8")}
    steps = []
    for number, (event, before) in enumerate(
        zip(finding.events, finding.clusters, strict=False), 1
    ):
        step = {"says": printable(describe(event)), **_action(before, event)}
        if "Job" in (step.get("body") or ()):
            step["job"] = name = f"job-{number}.json"
            files[name] = json.dumps(step.pop("body"), indent=2) + "\n"
        steps.append(step)
    rule, facts = finding.violation.rule, _facts(finding.clusters[-1])
    names = _SYMPTOMS.get(rule) or _SYMPTOMS.get(rule.partition(".")[0]) or _OTHER_SYMPTOM
    runs = runs_to_rule_out(finding.reproduced, finding.replays or 5)
    plan = {
        "says": printable(
            f"Expected: {finding.violation.expected}. Observed: {finding.violation.observed}."
        ),
        "symptom": {name: facts[name] for name in names},
        "runs": max(runs, _RUNS_FOR_A_PLACEMENT) if "placement" in names else runs,
        "steps": steps,
    }
    return files | {"steps.json": json.dumps(plan, indent=2) + "\n"}


def _action(before: Cluster, event: ev.Event) -> dict[str, Any]:
    if isinstance(event, ev.LedgerEvent | ev.Vary):
        raise ValueError(f"no finding on Nomad can hold {event}")
    if isinstance(event, ev.Wait):
        return {"sleep": event.seconds}
    if isinstance(event, ev.Report | ev.ConfirmStop):
        report = event if isinstance(event, ev.Report) else ev.Report(event.allocs, "complete")
        token = node_secret(_NAMESPACE, next(iter(before.nodes)))
        details = {"status": report.status, "ago_s": report.ago_s, "live": report is event}
        return {"report": {"names": report.allocs, **details, "token": token}}
    call = call_for(before, event, _NAMESPACE)
    if isinstance(call, RpcCall):
        return {"rpc": [call.method, call.token, call.arguments]}
    return {"http": [call.method, call.path], "body": call.body}


def _facts(cluster: Cluster) -> dict[str, object]:
    """What the script's `facts` gives on a server that shows the fault."""
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    return {
        "allocations": sorted(f"{it.name} {it.desired}" for it in cluster.allocs.values()),
        "placement": sorted(alloc.address for alloc in live),
        "delays": sorted(f"{it.name} {each.delay_s}" for it in live for each in it.attempts),
        "blocked": sorted(cluster.blocked),
    } | dict.fromkeys(
        ("moved", "panicked", "out of plan attempts", "ports on a node's record"), True
    )
