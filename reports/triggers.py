"""A trigger in words: "a canary, a node going down".

The words are made from the ingredients' own names, so a new event or field needs no entry here.
"""

import re
from collections.abc import Sequence

from allocheck.triage.ingredients import BASICS, RESUBMISSION, SEVERAL_JOBS, SEVERAL_NODES

# Only for those whose own names would read badly.
_WORDS = {
    SEVERAL_NODES: "several nodes",
    SEVERAL_JOBS: "several jobs",
    RESUBMISSION: "a job submitted again",
    "together": "events at once",
    "wait": "time passing",
    "evaluate": "an evaluation",
    "node_down": "a node going down",
    "node_up": "a node coming back",
    "set_eligible": "a change of eligibility",
    "set_preemption": "preemption switched on or off",
    "set_meta": "a change of a node's meta",
    "stop_job": "a job being stopped",
    "stop_alloc": "an allocation being stopped",
    "confirm_stop": "a confirmed stop",
    "add_group": "a group being added",
    "remove_group": "a group being removed",
    "fail_deployment": "a deployment being failed",
    "promote": "a promotion",
    "cancel_drain": "a cancelled drain",
    "configure": "a scheduler setting",
    "add_workload": "an elastic workload",
    "remove_workload": "a workload being removed",
    "start_migration": "a workload migrating",
    "vary.release": "an older release's behaviour",
    "set_eligible.eligible": "a node made eligible",
    "set_eligible.eligible=false": "a node made ineligible",
    "set_preemption.types": "preemption switched on",
    "pause.paused=false": "a deployment being resumed",
    "report.ago_s": "a reschedule delay that is over",
    "report_health.healthy=false": "an unhealthy allocation",
    "stop_job.purge": "a purge",
    "port.static": "a static port",
    "group.sticky": "a sticky disk",
    "scale": "scaling",
    "report": "a client's report",
    "report_health": "a report of health",
    "group.update.canary": "a canary",
    "group.update.max_parallel": "a rolling update",
    "group.disconnect.lost_after_s": "a disconnect policy",
    "group.count=several": "a count above one",
    "group.count=none": "a count of zero",
    "size.cpu": "an amount of CPU",
    "size.memory": "an amount of memory",
    "size.disk": "an amount of disk",
}


def trigger_in_words(trigger: Sequence[str]) -> str:
    """An ingredient that another implies is left out: `port` beside `port.static`."""
    implied = {it for it in trigger for other in trigger if other.startswith((f"{it}.", f"{it}="))}
    told = (it for it in trigger if it not in BASICS and it not in implied)
    return ", ".join(map(_in_words, told)) or "only a node and a job"


def _in_words(ingredient: str) -> str:
    if ingredient in _WORDS:
        return _WORDS[ingredient]
    path, _, value = ingredient.partition("=")
    owner, *fields = path.split(".")
    if owner.startswith("update_"):
        whose = f"an update of a {owner.removeprefix('update_')}"
        return f"{whose}'s {_field(fields)}" if fields else whose
    noun = owner.replace("_", " ")
    one = _WORDS.get(owner) or f"{'an' if noun[:1] in 'aeiou' else 'a'} {noun}"
    if not fields:
        return f"several {noun}s".replace("ys", "ies") if value else one
    if value in ("false", "none"):
        return f"{one} without {_field(fields)}"
    return f"{one} with {_field(fields)} {'above one' if value == 'several' else value}".rstrip()


def _field(names: Sequence[str]) -> str:
    """Without its unit."""
    return re.sub("_(s|mb|mhz)$", "", " ".join(names)).replace("_", " ")
