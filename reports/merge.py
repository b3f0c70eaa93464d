"""`allocheck merge`: joining the findings, run records and corpora of several output folders."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from allocheck.checks.findings import Finding, merit
from allocheck.errors import InputError
from allocheck.reports.store import Store


def merge(sources: Sequence[Store], into: Store) -> None:
    """Of the findings with one ID, the best is kept. All is read before anything is written."""
    by_id: dict[str, list[Finding]] = {}
    for finding in (each for store in (into, *sources) for each in store.findings()):
        by_id.setdefault(finding.id, []).append(finding)
    runs = [run for store in sources for run in store.runs()]
    into.prepare()
    for rivals in by_id.values():
        best = max(rivals, key=merit)
        seen = {it.provenance.target: True for it in rivals if it.reproduced}
        seen.pop(best.provenance.target, None)
        into.save(replace(best, shows_on={**seen, **best.shows_on}))
    for run in runs:
        into.save_run(run)
    try:
        # Each file is named after a digest of its content.
        for store, path in ((s, it) for s in sources for it in s.folder.glob("corpus/*/[!.]*")):
            copy = into.folder / path.relative_to(store.folder)
            if path.is_file() and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot merge the corpus: {error.strerror}") from None
