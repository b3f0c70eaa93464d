"""JUnit XML: a test case for each run, and one for each finding.

A run's time is its length. A finding's is how long the search took to hit it.
"""

from xml.etree import ElementTree

from allocheck.reports.contents import Report
from allocheck.reports.coverage import coverage_in_words
from allocheck.reports.markdown import story
from allocheck.reports.text import printable


def render_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="allocheck")

    def case(
        group: str, name: str, seconds: float, outcome: str | None, message: str, text: str
    ) -> None:
        names = {"classname": printable(group), "name": printable(name), "time": f"{seconds:.2f}"}
        element = ElementTree.SubElement(suite, "testcase", names)
        detail = {"message": printable(message)} if outcome else {}
        ElementTree.SubElement(element, outcome or "system-out", detail).text = text

    for run in report.runs:
        lines = [
            run.summary,
            *run.notes,
            *(coverage_in_words(run.coverage) if run.coverage else ()),
        ]
        name, said = f"{run.command} on {run.target}", "\n".join(map(printable, lines))
        case("allocheck", name, run.seconds, "error" if run.error else None, run.error, said)
    found_after_s = {
        key: it for run in report.history[::-1] for key, it in run.found_after_s.items()
    }
    for entry in report.entries:
        finding, is_known = entry.finding, entry.verdict.standing == "known"
        outcome = "failure" if entry.fails else "skipped" if is_known else None
        message = f"{entry.standing}, {finding.severity}: {entry.verdict.note or finding.summary}"
        text = f"{entry.promise}\n\n{story(entry)}"
        case(
            finding.violation.rule,
            finding.id,
            found_after_s.get(finding.id, 0),
            outcome,
            message,
            text,
        )
    for element in (root, suite):
        element.set("time", f"{sum(it.seconds for it in report.runs):.2f}")
    if report.runs:
        suite.set("timestamp", printable(report.runs[0].started[:19]))
    suite.set("tests", f"{len(suite)}")
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, f"{len(suite.findall(f'*/{tag}'))}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
