"""The finding store: `findings/ID/` under the output folder."""

import difflib
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from allocheck.checks.findings import Finding
from allocheck.checks.formats.finding import format_finding, read_finding
from allocheck.checks.formats.scenario import format_scenario
from allocheck.checks.formats.text import write_atomically
from allocheck.reports.standalone import SCRIPT, standalone_files
from allocheck.spec.errors import InputError

FINDING_ID = re.compile(r"[a-z]+\.[a-z-]+-[0-9a-f]{6}")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._findings = folder / "findings"

    def prepare(self) -> None:
        """Fail now, not after an hour of search."""
        try:
            self._findings.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._findings).close()
        except OSError as error:
            raise InputError(f"--out {self.folder}: cannot write there: {error.strerror}") from None

    def scenario_path(self, finding_id: str) -> Path:
        return self._findings / finding_id / "scenario.json"

    def script_path(self, finding_id: str) -> Path:
        return self._findings / finding_id / "standalone" / SCRIPT

    def save(self, finding: Finding) -> None:
        """finding.json is whole by itself, and written last: the other files derive from it."""
        if finding.events:
            write_atomically(self.scenario_path(finding.id), format_scenario(finding.events))
        if finding.on_nomad:
            folder, files = self.script_path(finding.id).parent, standalone_files(finding)
            for name, text in files.items():
                write_atomically(folder / name, text)
            for path in folder.glob("job-*.json"):  # of a longer scenario that this one replaces
                if path.name not in files:
                    path.unlink(missing_ok=True)
        write_atomically(self._findings / finding.id / "finding.json", format_finding(finding))

    def keep(self, finding: Finding) -> Finding:
        """Save it, unless it is unconfirmed and would replace an earlier run's confirmed result on
        the same target. Gives whichever is stored."""
        with suppress(InputError):  # there is none, or none that can be read
            earlier = self.load(finding.id)
            same_target = earlier.provenance.target_flags == finding.provenance.target_flags
            if same_target and earlier.reproduced and not finding.reproduced:
                return earlier
        self.save(finding)
        return finding

    def ids(self) -> list[str]:
        return sorted(path.parent.name for path in self._findings.glob("*/finding.json"))

    def load(self, finding_id: str) -> Finding:
        if finding_id not in (ids := self.ids()):
            close = difflib.get_close_matches(finding_id, ids, n=1)
            hint = f"did you mean {close[0]}?" if close else "is --out the folder that holds it?"
            raise InputError(f"{finding_id}: no such finding in {self.folder}; {hint}")
        return read_finding(self._findings / finding_id / "finding.json")
