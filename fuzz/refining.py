"""Which cause's hits to shrink and confirm next."""

from collections import Counter
from collections.abc import Collection

from allocheck.checks.findings import Finding, merit
from allocheck.fuzz.work import Refine

_SHORT_ENOUGH = 6  # a longer result may be a local minimum, and earns a try from other hits
_MOST_REFINEMENTS = 3


class Refinery:
    def __init__(self, hits: dict[str, list[Finding]]) -> None:
        """`hits` is the campaign's own table, which goes on growing."""
        self._hits, self._tries = hits, Counter[str]()
        self.findings: dict[str, Finding] = {}  # the best of each cause

    def offer(self, finding: Finding) -> bool:
        """Says whether it is a new cause, or a better scenario for one."""
        known = self.findings.get(finding.id)
        if is_better := known is None or merit(finding) > merit(known):
            self.findings[finding.id] = finding
        return is_better

    def settle(self, finding: Finding) -> None:
        """Take an earlier run's result. If that is finished, its cause gets no more time."""
        self.offer(finding)
        if finding.shrunk and finding.reproduced:
            self._tries[finding.id] = _MOST_REFINEMENTS

    def waiting(self, busy: Collection[str]) -> list[str]:
        """The least tried first; of those, what has the shortest hit."""
        ids = [it for it in self.findings if it not in busy and self._needs_refining(it)]
        return sorted(ids, key=lambda it: (self._tries[it], len(self.findings[it].events)))

    def rivals(self, waiting: list[str]) -> int:
        """How many have been tried as little as the first."""
        return sum(self._tries[it] == self._tries[waiting[0]] for it in waiting)

    def _needs_refining(self, finding_id: str) -> bool:
        finding = self.findings[finding_id]
        if self._tries[finding_id] >= _MOST_REFINEMENTS:
            return False
        may_shorten = bool(self._hits.get(finding_id)) and len(finding.events) > _SHORT_ENOUGH
        return may_shorten or not (finding.shrunk and finding.reproduced)

    def unit(self, finding_id: str, seconds: float) -> Refine:
        """An unfinished shrink goes on from where it was; a finished one starts from other hits."""
        self._tries[finding_id] += 1
        finding, hits = self.findings[finding_id], self._hits.get(finding_id, [])
        resumed = [finding] if finding.reproduced and not finding.shrunk else []
        unit = Refine((*resumed, *hits) or (finding,), seconds)
        if not resumed:
            del hits[:1]
        return unit
