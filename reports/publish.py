"""Writing `report/` from what a folder stores."""

from pathlib import Path

from allocheck.files import write_atomically
from allocheck.reports.contents import Report, read_report
from allocheck.reports.html import render_html
from allocheck.reports.junit import render_junit
from allocheck.reports.markdown import render_bug_report, render_summary
from allocheck.reports.store import Store


def publish(store: Store) -> tuple[Report, Path]:
    """Write every rendering. Gives what they say, and the path of the HTML page."""
    folder = store.folder / "report"
    with store.locked():
        report = read_report(store)
        files = {}
        for entry in report.entries:
            files[folder / "findings" / f"{entry.finding.id}.md"] = render_bug_report(entry)
            store.write_derived(entry.finding)
        for stale in set(folder.glob("findings/*.md")).difference(files):
            stale.unlink()
        files[folder / "junit.xml"] = render_junit(report)
        files[folder / "summary.md"] = render_summary(report)
        files[folder / "index.html"] = render_html(report)
        for path, text in files.items():
            write_atomically(path, text)
    return report, folder / "index.html"
