"""Writing `report/` from what a folder stores."""

from pathlib import Path

from allocheck.files import write_atomically
from allocheck.reports.contents import Dossier, read_dossier
from allocheck.reports.html import render_html
from allocheck.reports.junit import render_junit
from allocheck.reports.markdown import render_bug_report, render_summary
from allocheck.reports.store import Store


def publish(store: Store) -> tuple[Dossier, Path]:
    """Gives the page's path."""
    folder = store.folder / "report"
    with store.locked():
        dossier = read_dossier(store)
        files = {
            folder / "findings" / f"{it.finding.id}.md": render_bug_report(it)
            for it in dossier.entries
        }
        for stale in set(folder.glob("findings/*.md")).difference(files):
            stale.unlink()
        files[folder / "junit.xml"] = render_junit(dossier)
        files[folder / "summary.md"] = render_summary(dossier)
        files[folder / "index.html"] = render_html(dossier)
        for entry in dossier.entries:
            store.write_derived(entry.finding)
        for path, text in files.items():
            write_atomically(path, text)
    return dossier, folder / "index.html"
