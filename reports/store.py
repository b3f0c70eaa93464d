"""The output folder: `findings/ID/`, and `runs/` with a record of each run."""

import difflib
import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from allocheck.checks.findings import Finding, merit
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.reports.finding_file import format_finding, read_finding
from allocheck.reports.run_file import format_run, read_run
from allocheck.reports.runs import RunRecord
from allocheck.reports.standalone import SCRIPT, standalone_files
from allocheck.triage.scenario_file import format_scenario

_RUNS_KEPT = 200
_ABANDONED_AFTER_S = 3600


class Store:
    """Several runs may share one folder, and any of them may be killed while it writes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._findings, self._runs = folder / "findings", folder / "runs"

    def prepare(self) -> None:
        """Fail before a search if the folder cannot be written. Drop what a killed writer left."""
        try:
            self._findings.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._findings).close()
        except OSError as error:
            raise InputError(f"--out {self.folder}: cannot write there: {error.strerror}") from None
        for part in ("findings", "runs", "report"):
            for path in (self.folder / part).rglob(".writing-*"):
                with suppress(OSError):
                    if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                        path.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time, among all runs on this folder. A lock dies with its process."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / ".lock").open("a")
        except OSError as error:
            raise InputError(f"{self.folder}: cannot write there: {error.strerror}") from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def scenario_path(self, finding_id: str) -> Path:
        return self._findings / finding_id / "scenario.json"

    def script_path(self, finding_id: str) -> Path:
        return self._findings / finding_id / "standalone" / SCRIPT

    def save(self, finding: Finding) -> None:
        with self.locked():
            self._write(finding)

    def keep(self, finding: Finding) -> Finding:
        """Save it, unless a confirmed and better one of the same target is stored. Gives
        whichever is stored then."""
        with self.locked():
            with suppress(InputError):  # there is none, or none that can be read
                earlier = self.load(finding.id)
                same_target = earlier.provenance.target_flags == finding.provenance.target_flags
                variants = tuple(dict.fromkeys((*earlier.variants, *finding.variants)))
                if same_target and earlier.reproduced and merit(earlier) > merit(finding):
                    finding = replace(earlier, trigger=earlier.trigger or finding.trigger)
                elif earlier.reproduced and earlier.provenance.target != finding.provenance.target:
                    earlier = replace(earlier, shows_on={earlier.provenance.target: True})
                    finding = replace(finding, shows_on={**earlier.shows_on, **finding.shows_on})
                finding = replace(finding, variants=variants)
            self._write(finding)
        return finding

    def discard(self, finding_id: str) -> None:
        """finding.json goes first: without it, the folder is no finding."""
        with self.locked():
            (self._findings / finding_id / "finding.json").unlink(missing_ok=True)
            shutil.rmtree(self._findings / finding_id, ignore_errors=True)

    def _write(self, finding: Finding) -> None:
        """finding.json is whole by itself, and written last: the other files derive from it."""
        self.write_derived(finding)
        write_atomically(self._findings / finding.id / "finding.json", format_finding(finding))

    def write_derived(self, finding: Finding) -> None:
        """Write the scenario and, for Nomad, the stand-alone script, where they are out of date."""
        files = {}
        if finding.events:
            files[self.scenario_path(finding.id)] = format_scenario(finding.events)
        if finding.on_nomad:
            folder = self.script_path(finding.id).parent
            files |= {folder / name: text for name, text in standalone_files(finding).items()}
            # Those of a longer scenario, which this one replaces.
            for path in set(folder.glob("job-*.json")).difference(files):
                path.unlink(missing_ok=True)
        for path, text in files.items():
            if not path.is_file() or path.read_bytes() != text.encode():
                write_atomically(path, text)

    def ids(self) -> list[str]:
        return sorted(path.parent.name for path in self._findings.glob("*/finding.json"))

    def load(self, finding_id: str) -> Finding:
        path = self._findings / finding_id / "finding.json"
        if finding_id not in (ids := self.ids()):
            close = difflib.get_close_matches(finding_id, ids, n=1)
            hint = f"did you mean {close[0]}?" if close else "is --out the folder that holds it?"
            raise InputError(f"{finding_id}: no such finding in {self.folder}; {hint}")
        if (finding := read_finding(path)).id != finding_id:
            raise InputError(f"{path}: it holds {finding.id}, so its folder must have that name")
        return finding

    def get(self, finding_id: str) -> Finding | None:
        is_stored = (self._findings / finding_id / "finding.json").is_file()
        return self.load(finding_id) if is_stored else None

    def findings(self) -> list[Finding]:
        return [self.load(finding_id) for finding_id in self.ids()]

    def save_run(self, record: RunRecord) -> None:
        with self.locked():
            write_atomically(self._runs / f"{record.id}.json", format_run(record))
            for path in sorted(self._runs.glob("*.json"))[:-_RUNS_KEPT]:
                path.unlink()

    def runs(self) -> list[RunRecord]:
        """Oldest first."""
        return [read_run(path) for path in sorted(self._runs.glob("*.json"))]
