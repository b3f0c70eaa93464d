"""The hits of a campaign that wait to be examined, and which of them is next.

A common fault is hit thousands of times, and an examination costs many runs. So hits that look
alike share a bucket. Those that may be a new fault go first, and the rest are only sampled.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from enum import IntEnum

from allocheck.triage.hits import Bucket, Hit
from allocheck.triage.identity import Cause

_KEPT_UNEXPLAINED, _KEPT_OTHERS = 30, 4  # of a bucket, the shortest
_NAMED_ONE_IN = 4  # of the examinations at any time, so that new hits cannot put off all shrinking
_NAMING_SHARE = 0.7  # likewise, while faults that are yet to be found wait for their names
_TRIES_OF_A_HIDDEN_RULE = 3  # one that has been broken only after others
_MOST_TRIES = 3  # of one hit, when time runs out


class Urgency(IntEnum):
    """Why a hit is worth examining. All up to `DISAGREEMENT` must be; the rest are sampled."""

    UNEXPLAINED = 0  # it contains no known trigger
    UNSEEN = 1  # it contains only triggers of catalogued faults that are yet to be found
    UNUSUAL = 2  # the first with this symptom at this kind of event, or with an untried suspect
    DISAGREEMENT = 3  # any of those, but no promise is broken
    MASKED = 4  # unexplained or unseen, and it came after a breach about another job
    SAMPLE = 5  # it may well be a known cause
    FOLLOWER = 6  # it came after another breach, and may well be a consequence


def keep(buckets: dict[Bucket, list[Hit]], bucket: Bucket, hit: Hit) -> None:
    """Add a hit to its bucket, which keeps only its shortest few."""
    most = _KEPT_OTHERS if bucket.suspects or bucket.after else _KEPT_UNEXPLAINED
    hits = sorted([*buckets.get(bucket, ()), hit], key=lambda it: len(it.finding.events))
    buckets[bucket] = hits[:most]


class Backlog:
    def __init__(self) -> None:
        self._causes: tuple[Cause, ...] = ()
        self._unseen = frozenset[Cause]()
        self._waiting: dict[Bucket, list[Hit]] = {}
        self._named: dict[str, Hit] = {}  # by the ID of the finding that is yet to be shrunk
        self._unfinished: list[Hit] = []  # examined, but with no answer yet
        self._unanswered: list[Hit] = []  # and with no hope of one
        self._met, self._taken = Counter[Bucket](), Counter[Bucket]()  # hits, and examinations
        self._begun: Counter[tuple[str, str]] = Counter()  # by symptom and event
        self._answered: set[str] = set()  # symptoms of which some hit has got a cause
        self._rules_answered: set[str] = set()
        self._followers_taken: Counter[str] = Counter()  # by rule
        self._tried: dict[Cause, float] = {}  # an examination is shared among its hit's suspects

    def add(self, hits: Iterable[Hit], met: int) -> None:
        """`hits` are a few of the `met` that fell into one bucket."""
        for number, hit in enumerate(hits):
            keep(self._waiting, bucket := hit.bucket(self._causes), hit)
            self._met[bucket] += 0 if number else met

    def explain_by(self, causes: Iterable[Cause], unseen: Iterable[Cause] = ()) -> None:
        """Sort the waiting hits into buckets again, by the causes that are known by now. Those that
        are `unseen` are known only from the catalogue."""
        self._unseen = frozenset(unseen)
        if (causes := tuple(causes)) != self._causes:
            waiting, self._waiting, self._causes = self._waiting, {}, causes
            for hit in (each for hits in waiting.values() for each in hits):
                self.add([hit], 1)

    def due(self, least: Urgency, busy: Collection[Hit] = ()) -> list[tuple[Urgency, Bucket]]:
        """The buckets of at least this urgency, in the order in which to take from them.

        `busy` hits are being examined. A bucket with the rule of one of them waits, since that
        examination may explain it too. One rule can have dozens of catalogued faults, so a bucket
        that may hide an unseen one behind one that has been found does not wait.
        """
        alike = {it.finding.violation.rule for it in busy}

        def order(entry: tuple[Urgency, Bucket]) -> tuple[object, ...]:
            urgency, it = entry
            tested = self._begun[it.symptom, it.event] if urgency else 0
            length = len(self._waiting[it][0].finding.events)
            is_owed = urgency <= Urgency.DISAGREEMENT
            seen = sum(cause not in self._unseen for cause in it.suspects) / (len(it.suspects) or 1)
            rule = self._rule_of(it)
            # Of those that may be new, each has a turn before any has a second.
            rank = max(urgency, Urgency.UNSEEN), self._taken[it]
            # Under a rule that has no finding yet, any answer is news.
            chance = rule in self._rules_answered, bool(it.after), seen, tested
            return not is_owed, rule in alike and seen in (0, 1), rank, urgency, chance, length

        ranked = ((self._urgency(it), it) for it, hits in self._waiting.items() if hits)
        return sorted(((u, it) for u, it in ranked if u is not None and u <= least), key=order)

    def _rule_of(self, bucket: Bucket) -> str:
        return self._waiting[bucket][0].finding.violation.rule

    def _urgency(self, bucket: Bucket) -> Urgency | None:
        """None once the bucket has had its share of examinations."""
        taken, met = self._taken[bucket], self._met[bucket]
        is_new = self._unseen.issuperset(bucket.suspects)
        if bucket.after:
            rule = self._rule_of(bucket)
            # Where faults are many, a rare one mostly comes after a common one.
            is_hidden = bucket.suspects and is_new and rule not in self._rules_answered
            if is_hidden and self._followers_taken[rule] < _TRIES_OF_A_HIDDEN_RULE:
                return Urgency.UNSEEN
            is_masked = is_new and not bucket.may_follow
            if taken >= (math.isqrt(met) if is_masked else math.log(met + 1, 8)):
                return None
            return Urgency.MASKED if is_masked else Urgency.FOLLOWER
        unseen = self._unseen.intersection(bucket.suspects)
        is_untried = any(self._tried.get(it, 0) < 1 for it in unseen)
        if not (is_new or is_untried) and self._begun[bucket.symptom, bucket.event]:
            # So that a known fault costs ever less of the search, but is never taken on trust.
            return Urgency.SAMPLE if taken < 2 + 2 * math.isqrt(met) else None
        if bucket.symptom.startswith("agreement."):
            return Urgency.DISAGREEMENT
        if not is_new:
            return Urgency.UNUSUAL
        return Urgency.UNSEEN if bucket.suspects else Urgency.UNEXPLAINED

    def owed(self) -> int:
        """How many examinations must be made, at the least."""
        return len(self._unfinished) + len(self._named) + len(self.due(Urgency.DISAGREEMENT))

    def take(self, least: Urgency, busy: Collection[Hit]) -> Hit | None:
        """The next hit to examine. One that has been begun yields only to one that may be new."""
        naming = sum(it.naming == "due" for it in busy)
        if naming <= _NAMING_SHARE * len(busy) and (hit := self.take_to_name(busy)):
            return hit
        due = self.due(least, busy)
        named = (key for key in self._named if all(key != it.finding.id for it in busy))
        has_its_share = sum(it.is_named for it in busy) >= len(busy) // _NAMED_ONE_IN
        may_be_new = due and due[0][0] <= Urgency.UNUSUAL
        if not (has_its_share and may_be_new) and (key := next(named, None)):
            return self._named.pop(key)
        if self._unfinished and not may_be_new:
            return self._unfinished.pop(0)
        return self._take_from(due[0][1]) if due else None

    def take_to_name(self, busy: Collection[Hit]) -> Hit | None:
        """One that may be a catalogued fault that is yet to be found. To name that takes a tenth of
        the runs that any other examination does."""
        unseen = (it for urgency, it in self.due(Urgency.UNSEEN, busy) if urgency == Urgency.UNSEEN)
        bucket = next(unseen, None)
        return replace(self._take_from(bucket), naming="due") if bucket else None

    def _take_from(self, bucket: Bucket) -> Hit:
        self._taken[bucket] += 1
        self._followers_taken[self._rule_of(bucket)] += bool(bucket.after)
        self._begun[bucket.symptom, bucket.event] += not bucket.after
        for cause in () if bucket.after else bucket.suspects:
            self._tried[cause] = self._tried.get(cause, 0) + 1 / len(bucket.suspects)
        return self._waiting[bucket].pop(0)

    def shrink_later(self, hit: Hit) -> None:
        self._named[hit.finding.id] = replace(hit, naming="done")

    def answered(self, hit: Hit) -> None:
        self._answered.add(hit.finding.violation.symptom)
        self._rules_answered.add(hit.finding.violation.rule)

    def resume(self, hit: Hit, *, has_vanished: bool = False) -> None:
        """An examination gave no answer. `hit` is as far as it got."""
        hit = replace(hit, tries=hit.tries + 1)
        is_hopeless = has_vanished or hit.tries >= _MOST_TRIES
        (self._unanswered if is_hopeless else self._unfinished).append(hit)

    def left_over(self) -> Iterator[Hit]:
        """The hits to report unshrunk when time is up, one for each symptom. A hit is left out
        only if it contains a known trigger, and another with its symptom has got a cause."""
        due = self.due(Urgency.DISAGREEMENT)
        owed = (self._waiting[bucket][0] for _, bucket in due if not bucket.after)
        told: set[str] = set()
        for hit in (*self._unfinished, *self._unanswered, *owed):
            bucket = hit.bucket(self._causes)
            is_explained = bucket.suspects and bucket.symptom in self._answered
            if not (is_explained or hit.is_named) and bucket.symptom not in told:
                told.add(bucket.symptom)
                yield hit
