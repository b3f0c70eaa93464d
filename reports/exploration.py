"""What the model checker explored, in words and as a graph."""

from collections.abc import Iterable

from allocheck.checks.explore.interleaved import SCHEDULERS
from allocheck.checks.explore.profiles import Profile
from allocheck.checks.explore.search import Action
from allocheck.codec import event_name
from allocheck.reports.text import printable
from allocheck.reports.words import describe, plural


def bounds_in_words(profile: Profile) -> str:
    sizes = f"{plural(profile.nodes, 'node')}, {plural(len(profile.jobs), 'job')}"
    schedulers = f", {SCHEDULERS} schedulers on stale snapshots" * profile.interleaved
    return f"{sizes}, {plural(profile.depth, 'event')} deep{schedulers}"


def event_kinds(profile: Profile) -> list[str]:
    kinds = ["run_job", "stop_job", "evaluate", "report", "confirm_stop"]
    kinds += ["wait"] * any(it.reschedule.enabled for job in profile.jobs for it in job.groups)
    return list(dict.fromkeys(kinds + [event_name(type(event)) for event in profile.events]))


def graph_as_dot(edges: Iterable[tuple[int, int, Action]]) -> str:
    """For Graphviz. State 0 is the start; a dashed edge happens by itself, given time."""
    lines: dict[str, None] = {}
    for start, end, action in edges:
        words = action.event if isinstance(action.event, str) else describe(action.event)
        label = printable(words).replace("\\", "\\\\").replace('"', '\\"')
        style = "dashed" if action.inevitable else "solid"
        lines[f'  {start} -> {end} [label="{label}", style={style}];\n'] = None
    return f"digraph states {{\n  0 [shape=doublecircle];\n{''.join(lines)}}}\n"
