"""The page of `--html`: an answer, and a map of the nodes with what it means for each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from allocheck.checks.rules.allocs import grouped
from allocheck.operators.audit import Remark
from allocheck.operators.explain import Explanation
from allocheck.operators.exposure import Exposure
from allocheck.operators.occupancy import Occupancy
from allocheck.operators.survey import EVICTS, FITS
from allocheck.operators.what_if import Case
from allocheck.reports.html import render_page
from allocheck.reports.operators import audit, explain, what_if
from allocheck.reports.words import plural
from allocheck.spec.allocation.resources import left_over
from allocheck.spec.model import Cluster, Node

_MOST_LINES = 200  # of one list; `--json` has all
_MOST_VIEWS = 100
_NAMED_UP_TO = 120  # nodes; with more, a cell is too small for a name


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str]
    is_open: bool = True


@dataclass(frozen=True)
class View:
    """One thing that the map can show, such as one failure."""

    title: str
    sections: Sequence[Section]
    legend: Mapping[str, str]  # by mark: what it means here
    # By node: a mark, and a remark.
    marks: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    is_alarming: bool = False


@dataclass(frozen=True)
class Cell:
    name: str
    percent: int  # of the fuller of cpu and memory
    words: str
    is_closed: bool


def audit_page(
    cluster: Cluster, headline: str, remarks: Sequence[Remark], exposures: Sequence[Exposure]
) -> str:
    marks: dict[str, tuple[str, str]] = {}
    for it in sorted(remarks, key=lambda it: not it.excuse):  # a finding outweighs a note
        words = f"{it.violation.expected} {it.violation.observed}".replace(",", " ").split()
        for name in {alloc.node for alloc in it.allocs} or cluster.nodes.keys() & words:
            marks[name] = "warn" if it.excuse else "bad", audit.summary_of(it)
    kinds = grouped(remarks, lambda it: f"Note: {it.excuse}" if it.excuse else it.id)
    sections = [
        Section(title, [audit.summary_of(it) for it in alike], not alike[0].excuse)
        for title, alike in sorted(kinds.items(), key=lambda it: bool(it[1][0].excuse))
    ]
    advice = [
        f"{it.fault.name} ({it.severity}): {it.fault.title}. "
        + " ".join(f"{key}: {text}." for key, text in audit.exposure_rows(it).items())
        for it in exposures
    ]
    sections.append(Section("Exposure to catalogued faults, as advice", advice, is_open=False))
    legend = {"bad": "has a finding", "warn": "has a note"}
    return _page("audit", cluster, headline, [View("The cluster", sections, legend, marks)])


def explain_page(cluster: Cluster, explanation: Explanation) -> str:
    return _page(
        "explain", cluster, explain.answer_in_words(explanation), [*_of_groups(explanation)]
    )


def _of_groups(explanation: Explanation) -> Iterator[View]:
    legend = {"gain": "gets some", "good": "has room", "warn": "by preemption", "bad": "refuses"}
    for each in explanation.groups:
        kinds, placed = {FITS: "good", EVICTS: "warn"}, Counter(it.node for it in each.placed)
        marks = {
            it.node: (kinds.get(it.reason, "bad"), f"{it.reason}: {it.detail}")
            for it in each.verdicts
        }
        marks |= {name: ("gain", f"gets {count}") for name, count in placed.items()}
        sections = [Section("It would preempt", [it.address for it in explanation.victims])]
        for reason, alike in sorted(grouped(each.verdicts, lambda it: it.reason).items()):
            lines = [f"{it.node}: {it.detail}" for it in alike]
            sections.append(Section(reason, lines, is_open=len(lines) <= 5))
        title = f"{explanation.job.id}.{each.group.name}: {explain.placement_in_words(each)}"
        yield View(title, sections, legend, marks, each.refused)


def what_if_page(cluster: Cluster, cases: Sequence[Case]) -> str:
    worst_first = sorted(cases, key=lambda it: not it.strands)
    return _page("what-if", cluster, what_if.answer_in_words(cases), [*map(_of_case, worst_first)])


def _of_case(case: Case) -> View:
    """The map is of the outcome that strands the most."""
    worst = max(case.outcomes, key=lambda it: (it.stranded, it.remedies is not None))
    gained = Counter(it.destination for it in worst.moves if it.destination)
    left = Counter(it.origin for it in worst.moves if it.origin)
    marks = {name: ("warn", f"loses {count}") for name, count in left.items()}
    marks |= {name: ("gain", f"gets {count}") for name, count in gained.items()}
    for names, word in ((case.loss.drained, "drained"), (case.loss.lost, "lost")):
        marks |= {it: ("bad", f"is {word}, with {plural(left[it], 'allocation')}") for it in names}
    sections = [
        Section("Outcomes", [what_if.outcome_in_words(it, case) for it in case.outcomes]),
        Section("What would mend the worst", list(what_if.remedies_in_words(worst))),
        Section("Stranded in the worst", list(what_if.whys_in_words(worst)), len(worst.why) <= 5),
        Section("Moves", list(map(what_if.move_in_words, worst.moves)), len(worst.moves) <= 10),
    ]
    legend = {"bad": "is lost or drained", "warn": "loses work", "gain": "gets work"}
    return View(case.loss.title, sections, legend, marks, case.strands)


def _page(command: str, cluster: Cluster, headline: str, views: Sequence[View]) -> str:
    occupancy, nodes = Occupancy(cluster), [it for _, it in sorted(cluster.nodes.items())]
    places = {
        place: [_cell(it, occupancy) for it in own]
        for place, own in sorted(grouped(nodes, _place_of).items())
    }
    numbers = {
        it.name: number for number, it in enumerate(it for own in places.values() for it in own)
    }
    marks = [
        [[numbers[name], *mark] for name, mark in it.marks.items() if name in numbers]
        for it in views[:_MOST_VIEWS]
    ]
    return render_page(
        "cluster",
        command=command,
        headline=headline,
        places=places,
        views=views[:_MOST_VIEWS],
        left_out=len(views[_MOST_VIEWS:]),
        marks=marks,
        is_dense=len(nodes) > _NAMED_UP_TO,
        most_lines=_MOST_LINES,
    )


def _place_of(node: Node) -> str:
    rack = node.meta.get("rack")
    return f"{node.datacenter}, rack {rack}" if rack else node.datacenter


def _cell(node: Node, occupancy: Occupancy) -> Cell:
    whole, left = left_over(node, ()), occupancy.left[node.name]
    cpu, memory, _ = (100 - 100 * free // max(1, it) for free, it in zip(left, whole, strict=True))
    state = node.status if node.status != "ready" else "" if node.takes_work else "ineligible"
    held = plural(len(occupancy.holders[node.name]), "allocation")
    words = ", ".join(filter(None, (state, held, f"cpu {cpu}%", f"memory {memory}%")))
    return Cell(node.name, min(100, max(cpu, memory)), words, not node.takes_work)
