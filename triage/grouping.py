"""Grouping a campaign's examined hits, so that each cause is one finding.

A finding has its own cause, and may have variants: other rules and triggers under which the same
fault has shown.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from allocheck.checks.findings import Finding, merit
from allocheck.triage.baseline import Baseline
from allocheck.triage.examine import Examine, Examined
from allocheck.triage.hits import Bucket, Hit
from allocheck.triage.identity import Cause, cause_of, causes_of, is_from_first_release


@dataclass(frozen=True)
class Found:
    """A new cause, or more about one."""

    finding: Finding


@dataclass(frozen=True)
class Merged:
    """A finding has turned out to be another."""

    id: str
    into: str


class Groups:
    """The findings of a campaign, and the causes that each stands for."""

    def __init__(self, baseline: Baseline, catalogued: Mapping[Cause, str]) -> None:
        """`catalogued` are causes that the target is known to have, with their IDs."""
        self._baseline, self._catalogued = baseline, catalogued
        self.findings: dict[str, Finding] = {}
        self.regressions: list[Finding] = []  # those that only their vetting shows to be new
        self.found_after_s: dict[str, float] = {}
        self._owners: dict[Cause, str] = {}  # the ID of the finding that each cause has shown as
        self._stored: set[str] = set()  # by earlier runs, so users may know these IDs
        self._answers: dict[str, Counter[Cause]] = {}  # what hits of each symptom turned out as

    @property
    def present(self) -> tuple[Cause, ...]:
        """The causes that the target is known to have."""
        return tuple(dict.fromkeys((*self._catalogued, *self._baseline.intended, *self._owners)))

    @property
    def unseen(self) -> list[Cause]:
        """The catalogued causes that have no finding yet, and that the baseline does not list."""
        listed = {*self._baseline.causes, *self._baseline.intended}
        causes = self._catalogued.items()
        return [it for it, key in causes if key not in self.findings and it not in listed]

    def unit(self, hit: Hit, seconds: float, *, names_first: bool = False) -> Examine:
        """The examination of a hit, told all that is known so far.

        To name a catalogued cause takes a few runs, and to shrink its hit takes a hundred. With
        `names_first` it is only named, and can be shrunk later.
        """
        listed = tuple(self._baseline.causes)
        done = {key for key, it in self.findings.items() if _is_finished(it)}
        finished = {it for it, key in {**self._catalogued, **self._owners}.items() if key in done}
        is_fresh = not (hit.is_named or hit.finding.id in self._stored)
        if names_first and is_fresh and not hit.finding.provenance.is_vetted:
            finished |= self._catalogued.keys()
        keeps_its_id = hit.finding.id in self._stored and is_from_first_release(hit.finding.id)
        if keeps_its_id and not self._baseline.reason_for(hit.finding):
            finished = set()  # it stays a finding of its own, so it is shrunk whatever its cause
        present = tuple(it for it in self.present if self._can_stand_for(it, hit.finding))
        return Examine(hit, seconds, present, listed, frozenset({*listed, *finished}))

    def _can_stand_for(self, cause: Cause, finding: Finding) -> bool:
        """Whether a breach that needs more than the cause's trigger may be put down to it. Every
        scenario has a bare trigger, so for one of those the symptom must match too."""
        breach, owner = finding.violation, self.findings.get(self._owners.get(cause, ""))
        if not cause.is_bare or breach.is_disagreement:
            return True
        is_answer = cause in self._answers.get(breach.symptom, ())
        return is_answer or bool(owner and owner.violation.symptom == breach.symptom)

    def restore(self, finding: Finding) -> bool:
        """Take a finding of an earlier run, which still shows. Says whether it needs more work."""
        self._stored.add(finding.id)
        self.findings.setdefault(finding.id, finding)
        for cause in causes_of(finding):
            self._owners.setdefault(cause, finding.id)
        is_known = self._baseline.reason_for(finding)
        return finding.trigger is None or not (is_known or _is_finished(finding))

    def record(self, hit: Hit, result: Examined) -> Iterator[Found | Merged]:
        """Take in what the examination of a hit found, and give the findings that it changes."""
        finding, cause, was = result.finding, result.cause, hit.finding.id
        assert finding and cause
        if result.regression and not self._baseline.why_intended(cause):
            yield from self._record_regression(hit, result.regression)
            return
        self._answers.setdefault(hit.finding.violation.symptom, Counter())[cause] += 1
        is_stored = was in self._stored
        named_at_s = self._take_back(was) if hit.is_named else None
        if is_stored and (is_from_first_release(was) or was in self._baseline.reasons):
            key = was  # users may have written it down
        elif cause.rule != finding.violation.rule and cause not in self._owners:
            return  # a disagreement, which says nothing that a listed promise would not
        else:
            key = self._owners.get(cause) or self._owner_of_listed(cause) or finding.id
        earlier = self.findings.get(key)
        if earlier is None or earlier.trigger is None:
            best = replace(finding, id=key)
        elif cause == cause_of(earlier) and merit(finding) > merit(earlier):
            best = replace(finding, id=key, variants=earlier.variants, shows_on=earlier.shows_on)
        else:
            best = earlier
        self.findings[key] = best
        if not is_stored:
            self.found_after_s[key] = min(hit.at_s, self.found_after_s.get(key, hit.at_s))
        if named_at_s is not None and key == was:
            self.found_after_s[key] = min(named_at_s, self.found_after_s[key])
        self._adopt(key, (cause, *result.variants))
        is_gone = is_stored or named_at_s is not None
        merged = [Merged(was, key)] if is_gone and was != key else []
        merged += self._merge_wider_ones()
        for each in merged:
            self._withdraw(each)
        for changed in dict.fromkeys((key, *(it.into for it in merged))):
            if changed in self.findings and self.findings[changed] is not earlier:
                yield Found(self.findings[changed])
        yield from merged

    def is_only_named(self, finding: Finding) -> bool:
        """Whether it stands for a catalogued cause, and still wants shrinking."""
        is_catalogued = cause_of(finding) in self._catalogued and finding.id not in self._stored
        return is_catalogued and not (finding.shrunk or self._baseline.reason_for(finding))

    def _take_back(self, key: str) -> float | None:
        """Forget a finding that was only named, since shrinking may have shown it to be another.
        Gives when it was first hit, or None if there was no such finding."""
        if key not in self.findings or not self.is_only_named(self.findings[key]):
            return None
        del self.findings[key]
        self._owners = {cause: it for cause, it in self._owners.items() if it != key}
        return self.found_after_s.pop(key)

    def _record_regression(self, hit: Hit, finding: Finding) -> Iterator[Found]:
        """No trigger tells it from a catalogued fault, so one is kept for each symptom. Shrinking
        would lead to that fault."""
        failing = (it for it in self.regressions if not self._baseline.reason_for(it))
        if all(it.violation.symptom != finding.violation.symptom for it in failing):
            self.regressions.append(finding)
            self.findings[finding.id] = finding
            self.found_after_s.setdefault(finding.id, hit.at_s)
            yield Found(finding)

    def _owner_of_listed(self, cause: Cause) -> str | None:
        """The finding, if it has shown, of the baseline's entry that has this trigger too."""
        owners = (self._owners.get(it) for it in self._baseline.beside(cause))
        return next(filter(None, owners), None)

    def _adopt(self, key: str, causes: Iterable[Cause]) -> None:
        """Make these causes variants of the finding, but for those that another has already."""
        finding = self.findings[key]
        for cause in causes:
            if self._owners.setdefault(cause, key) == key and cause not in causes_of(finding):
                finding = replace(finding, variants=(*finding.variants, str(cause)))
        self.findings[key] = finding

    def _merge_wider_ones(self) -> list[Merged]:
        """The findings that would have been matched to another, had that one been examined first.
        The order of two examinations must not decide how many findings there are."""
        merged: dict[str, str] = {}
        for key, finding in self.findings.items():
            own = cause_of(finding)
            if not own or key in self._stored or own in self._catalogued:
                continue
            is_known = bool(self._baseline.reason_for(finding))
            for cause, owner in self._owners.items():
                if owner == key or owner in merged or key in merged.values():
                    continue
                hides = not is_known and self._baseline.reason_for(self.findings[owner])
                is_shown = _is_shown_by(own, cause, may_be_plainer=not hides)
                if not is_shown or is_known or not self._can_stand_for(cause, finding):
                    continue
                if not self.is_only_named(self.findings[owner]):  # which may yet be taken back
                    merged[key] = owner
                    break
        return [Merged(*it) for it in merged.items()]

    def _withdraw(self, merged: Merged) -> None:
        """Drop a finding, and hand its causes and its first sighting to the other."""
        gone = self.findings.pop(merged.id, None)
        own = [cause for cause, key in self._owners.items() if key == merged.id]
        if gone and merged.into in self.findings:
            for cause in own:
                del self._owners[cause]
            self._adopt(merged.into, own)
        if (at_s := self.found_after_s.pop(merged.id, None)) is not None:
            self.found_after_s[merged.into] = min(at_s, self.found_after_s.get(merged.into, at_s))

    def hit_counts(self, met: Mapping[Bucket, int]) -> Counter[str]:
        """By ID. A hit that was not examined is counted as those like it that were."""
        counts: Counter[str] = Counter()
        for bucket, count in met.items():
            answers = [it for it, _ in self._answers.get(bucket.symptom, Counter()).most_common()]
            answers.sort(key=lambda it: it not in bucket.suspects)
            key = next((self._owners[it] for it in answers if it in self._owners), None)
            if key and not bucket.after:
                counts[key] += count
        return counts | Counter(self.found_after_s.keys())


def _is_finished(finding: Finding) -> bool:
    return finding.shrunk and finding.reproduced > 0


def _is_shown_by(own: Cause, other: Cause, *, may_be_plainer: bool) -> bool:
    """Whether a hit of `own` would have been matched to `other`, had that come first. A fault may
    also disagree with the reference in a plainer scenario than it needs to break a promise."""
    if own.is_disagreement and not other.is_disagreement:
        return other.trigger <= own.trigger or (may_be_plainer and own.trigger <= other.trigger)
    return own.rule == other.rule and other.trigger < own.trigger
