"""A trigger in words. They are made from the ingredients' own names, so a new one needs none."""

from collections.abc import Sequence

from allocheck.triage.ingredients import BASICS, RESUBMISSION, SEVERAL_JOBS, SEVERAL_NODES

# Only where a name would read badly.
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
    "scale": "scaling",
    "report": "a client's report",
    "report_health": "a report of health",
    "group.update.canary": "a canary",
    "group.update.max_parallel": "a rolling update",
    "group.disconnect.lost_after_s": "a disconnect policy",
    "group.count=several": "a count above one",
    "group.count=none": "a count of zero",
}
_UNITS = ("_s", "_mb", "_mhz")


def trigger_in_words(trigger: Sequence[str] | None) -> str:
    """An ingredient that another implies is left out."""
    if trigger is None:
        return ""
    told = (
        it
        for it in trigger
        if it not in BASICS and not any(other.startswith((f"{it}.", f"{it}=")) for other in trigger)
    )
    return ", ".join(map(_in_words, told)) or "only a node and a job"


def _in_words(ingredient: str) -> str:
    if ingredient in _WORDS:
        return _WORDS[ingredient]
    path, _, value = ingredient.partition("=")
    owner, *fields = path.split(".")
    if owner.startswith("update_"):
        whose = f"an update of a {owner.removeprefix('update_')}"
        return f"{whose}'s {_field(fields)}" if fields else whose
    owner = owner.replace("_", " ")
    one = f"{'an' if owner[:1] in 'aeiou' else 'a'} {owner}"
    if not fields:
        return f"several {owner}s".replace("ys", "ies") if value else one
    if value in ("false", "none"):
        return f"{one} without {_field(fields)}"
    return f"{one} with {_field(fields)} {value}".rstrip()


def _field(names: Sequence[str]) -> str:
    text = " ".join(names)
    unit = next((it for it in _UNITS if text.endswith(it)), "")
    return text.removesuffix(unit).replace("_", " ")
