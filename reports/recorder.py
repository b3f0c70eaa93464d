"""Keeping a run's record up to date on disk, so that even a killed run leaves one."""

import secrets
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from allocheck.checks.findings import Finding
from allocheck.reports.runs import FAILING, Moment, RunRecord, Standing, Verdict
from allocheck.reports.store import Store
from allocheck.triage.baseline import Baseline

_MOST_MOMENTS = 400
_SAVE_EVERY_S = 30


class Recorder:
    """One run of a command. It stores the findings, and records a verdict on each."""

    def __init__(self, store: Store, command: str, target: str, baseline: Baseline) -> None:
        now = datetime.now(UTC)
        run_id = f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(3)}"
        self.store, self.baseline, self._earlier = store, baseline, set(store.ids())
        started = now.isoformat(timespec="seconds")
        self.record = RunRecord(run_id, command, target, started, notes=tuple(baseline.warnings))
        self.findings: dict[str, Finding] = {}  # all that have not been found fixed
        self._began_at = self._saved_at = time.monotonic()
        self._gap_s = 1.0

    def keep(self, finding: Finding) -> None:
        """Once this returns, the finding is on disk."""
        finding = self.store.keep(finding)
        self.findings[finding.id] = finding
        again: Standing = "failing" if finding.reproduced else "undecided"
        self.judge(finding, again if finding.id in self._earlier else "new")

    def withdraw(self, finding_id: str) -> None:
        """Forget a finding that has turned out to be another."""
        self.findings.pop(finding_id, None)
        self.store.discard(finding_id)
        self.save(verdicts={k: v for k, v in self.record.verdicts.items() if k != finding_id})

    def judge(self, finding: Finding, standing: Standing) -> None:
        """Record its standing, which is "known" instead if the baseline lists it."""
        reason = self.baseline.reason_for(finding) if standing != "fixed" else None
        verdict = Verdict("known", reason) if reason else Verdict(standing)
        if self.record.verdicts.get(finding.id) != verdict:
            self.save(verdicts={**self.record.verdicts, finding.id: verdict})

    @property
    def failing(self) -> list[Finding]:
        """The findings that fail the run."""
        verdicts = self.record.verdicts
        return [it for key, it in self.findings.items() if verdicts[key].standing in FAILING]

    @property
    def fails(self) -> bool:
        return any(each.standing in FAILING for each in self.record.verdicts.values())

    def mark(self, moment: Moment, **changes: Any) -> None:
        """Add a moment to the timeline, which grows coarser as a run grows longer."""
        timeline = self.record.timeline
        if len(timeline) > 1 and moment.seconds - timeline[-2].seconds < self._gap_s:
            timeline = timeline[:-1]
        if len(timeline) >= _MOST_MOMENTS:
            timeline, self._gap_s = timeline[::2], moment.seconds / (_MOST_MOMENTS // 2)
        if timeline[-1:] != (moment,):
            timeline = (*timeline, moment)
        self.record = replace(self.record, timeline=timeline, **changes)
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self.save()

    def note(self, *notes: str) -> None:
        self.save(notes=(*self.record.notes, *notes))

    def save(self, **changes: Any) -> None:
        self._saved_at = time.monotonic()
        seconds = round(self._saved_at - self._began_at, 2)
        self.record = replace(self.record, seconds=seconds, **changes)
        self.store.save_run(self.record)
