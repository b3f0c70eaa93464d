"""Baselines: which findings are known, and so are listed but do not fail a run.

They come from files (baseline_file.py) and, for a release of Nomad, from the catalogue.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.findings import Finding
from allocheck.checks.rules import is_rule
from allocheck.errors import InputError
from allocheck.triage.baseline_file import Accepted, read_entries
from allocheck.triage.catalogue import faults_of, known_faults
from allocheck.triage.identity import Cause, cause_of, causes_of, is_from_first_release, rules_of
from allocheck.triage.ingredients import is_ingredient

USUAL_FILE = Path("allocheck-baseline.toml")
_HOW_TO_NARROW = (
    "To narrow it, give the --out that holds it; or `allocheck accept` the finding that it means, "
    "and delete this entry."
)


@dataclass
class Baseline:
    """What makes a finding known: its ID, its cause or its rule. Each maps to the reason."""

    reasons: dict[str, str] = field(default_factory=dict)  # by ID
    causes: dict[Cause, str] = field(default_factory=dict)
    rules: dict[str, str] = field(default_factory=dict)  # that an entry stands for, whole
    intended: dict[Cause, str] = field(default_factory=dict)  # each covers all wider triggers too
    # Stored findings whose trigger an experiment has yet to find.
    unmigrated: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _entries: list[list[Cause]] = field(default_factory=list)  # the causes of each

    def reason_for(self, finding: Finding) -> str | None:
        """Why it is known, or None if it is not."""
        cause = cause_of(finding)
        by_cause = (self.causes.get(cause) or self.why_intended(cause)) if cause else None
        return self.reasons.get(finding.id) or by_cause or self.rules.get(finding.violation.rule)

    def why_intended(self, cause: Cause) -> str | None:
        covering = (it for it in self.intended if _covers(it, cause))
        return next((f"intended: {self.intended[it]}" for it in covering), None)

    def unused_intended(self, findings: Iterable[Finding]) -> list[Cause]:
        """Such an entry is misspelt or stale, and might excuse a later regression."""
        causes = list(filter(None, map(cause_of, findings)))
        return [it for it in self.intended if not any(_covers(it, cause) for cause in causes)]

    def read(self, baselines: Sequence[str]) -> Iterator[tuple[Path, str, Accepted]]:
        """Take in the IDs of those that are files. Gives each entry, with its file and its ID."""
        for path in (Path(it).expanduser() for it in baselines if not is_catalogue(it)):
            entries, changes = read_entries(path)
            for number, change in enumerate(changes):
                cause = Cause.parse(f"{change.rule}: {' '.join(change.trigger)}")
                _check_ingredients([cause], f"{path}: intended[{number}]: trigger")
                self.intended[cause] = change.reason
            for finding_id, entry in entries.items():
                self._check(path, finding_id, entry)
                self.reasons[finding_id] = entry.reason
            yield from ((path, *it) for it in entries.items())

    def _check(self, path: Path, finding_id: str, entry: Accepted) -> None:
        _check_ingredients(
            map(Cause.parse, entry.triggers), f"{path}: known.{finding_id}: triggers"
        )
        # Only a warning, since the first release took such a file.
        if not is_rule(rule := rules_of(finding_id)[0]):
            self.warnings.append(f"{path}: {finding_id} matches nothing: no rule {rule!r}.")

    def add(self, causes: Iterable[Cause], reason: str) -> None:
        """Make known the causes of one entry, which are ways to one fault."""
        self._entries.append(list(causes))
        for cause in self._entries[-1]:
            self.causes.setdefault(cause, reason)

    def beside(self, cause: Cause) -> list[Cause]:
        """All the causes of the entries that have this one."""
        return [each for entry in self._entries if cause in entry for each in entry]

    def widen(self, path: Path, finding_id: str, reason: str, advice: str) -> None:
        """An ID of the first release tells only its rule, so alone it stands for the whole rule."""
        rules = rules_of(finding_id)
        if is_from_first_release(finding_id) and is_rule(rules[0]):
            self.rules = dict.fromkeys(rules, reason) | self.rules
            self.warnings.append(
                f"{path}: {finding_id} is an ID of the first release with no scenario to go by, "
                f"so it makes every breach of {' and '.join(rules)} known. {advice}"
            )


def _covers(intended: Cause, cause: Cause) -> bool:
    return intended.rule == cause.rule and intended.trigger <= cause.trigger


def _check_ingredients(causes: Iterable[Cause], place: str) -> None:
    used = (it for cause in causes for it in sorted(cause.trigger))
    if wrong := next((it for it in used if not is_ingredient(it)), ""):
        raise InputError(f"{place}: no ingredient {wrong!r}")


def is_catalogue(baseline: str) -> bool:
    return baseline.lower() == "catalogue"


def load_baseline(
    baselines: Sequence[str],
    version: tuple[int, ...] | None,
    stored: Callable[[str], Finding | None],
) -> Baseline:
    """Each of `baselines` is a file, or the word `catalogue`. `version` is Nomad's, if that is the
    target. `stored` looks a finding up by its ID."""
    known = Baseline()
    for path, finding_id, entry in known.read(baselines):
        if not _add_entry(known, finding_id, entry, version, stored(finding_id)):
            known.widen(path, finding_id, entry.reason, _HOW_TO_NARROW)
    if any(map(is_catalogue, baselines)):
        if version is None:
            known.warnings.append(
                "--baseline catalogue: it lists faults of Nomad, so on this target it makes "
                "nothing known."
            )
        for fault in faults_of(version):
            for cause in fault.causes:
                known.add([cause], f"catalogued as {fault.name}")
    return known


def audit_baseline(baselines: Sequence[str]) -> Baseline:
    """An audit has no scenario to experiment with, so only IDs count."""
    known, advice = Baseline(), "To narrow it, put the ID that this audit gives in its place."
    for path, finding_id, entry in known.read(baselines):
        known.widen(path, finding_id, entry.reason, advice)
    if any(map(is_catalogue, baselines)):
        known.warnings.append(
            "--baseline catalogue: an audit can only say what a finding resembles, so it makes "
            "nothing known. List the findings' IDs in a file."
        )
    return known


def _add_entry(
    known: Baseline,
    finding_id: str,
    entry: Accepted,
    version: tuple[int, ...] | None,
    stored: Finding | None,
) -> bool:
    """Make known all that an entry stands for. Says whether anything told what that is: its
    triggers, its stored finding, the catalogue or a contract."""
    causes = [*map(Cause.parse, entry.triggers), *(causes_of(stored) if stored else ())]
    known.add(causes, entry.reason)
    if stored and (stored.choices or not stored.events):  # the model checker's
        known.reasons.setdefault(stored.violation.symptom, entry.reason)
    elif stored and not causes:
        known.unmigrated.append(stored)
    # The first release's catalogue gave one ID to the faults of any release.
    faults = [it for it in known_faults().values() if version and finding_id in it.former_ids]
    for cause in (it for fault in faults if version for it in fault.causes_as(finding_id, version)):
        known.add([cause], entry.reason)
    # A contract's ID in the first release is today's without its last two digits.
    contracts = [it.finding_id for it in CONTRACTS.values() if it.finding_id[:-2] == finding_id]
    known.reasons |= dict.fromkeys(contracts, entry.reason)
    return bool(causes or faults or contracts or stored)
