"""Which findings are known: listed, but no reason to fail a run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.findings import Finding
from allocheck.checks.rules import RULES_BY_ID
from allocheck.errors import InputError
from allocheck.triage.baseline_file import Accepted, read_baseline
from allocheck.triage.catalogue import faults_of, known_faults
from allocheck.triage.identity import Cause, cause_of, causes_of, is_from_first_release, rules_of
from allocheck.triage.ingredients import is_ingredient
from allocheck.triage.sizes import SIZES

USUAL_FILE = Path("allocheck-baseline.toml")
_HOW_TO_NARROW = (
    "To narrow it, give the --out that holds it; or `allocheck accept` the finding that it means, "
    "and delete this entry."
)


@dataclass
class Baseline:
    """Each table gives the reason."""

    reasons: dict[str, str] = field(default_factory=dict)  # by ID
    causes: dict[Cause, str] = field(default_factory=dict)
    rules: dict[str, str] = field(default_factory=dict)  # that an entry stands for, whole
    # Stored findings whose trigger an experiment has yet to find.
    unmigrated: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _entries: list[list[Cause]] = field(default_factory=list)

    def reason_for(self, finding: Finding) -> str | None:
        cause = cause_of(finding)
        by_cause = self.causes.get(cause) if cause else None
        return self.reasons.get(finding.id) or by_cause or self.rules.get(finding.violation.rule)

    def read(self, path: Path) -> dict[str, Accepted]:
        """Take in a file's IDs, and give its entries."""
        entries = read_baseline(path)
        for finding_id, entry in entries.items():
            used = (it for text in entry.triggers for it in sorted(Cause.parse(text).trigger))
            if wrong := next((it for it in used if not is_ingredient(it) and it not in SIZES), ""):
                raise InputError(f"{path}: known.{finding_id}: triggers: no ingredient {wrong!r}")
            # Only a warning, since the first release took such a file.
            if (rule := rules_of(finding_id)[0]) not in RULES_BY_ID:
                self.warnings.append(f"{path}: {finding_id} matches nothing: no rule {rule!r}.")
            self.reasons[finding_id] = entry.reason
        return entries

    def add(self, causes: Iterable[Cause], reason: str) -> None:
        self._entries.append(list(causes))
        for cause in self._entries[-1]:
            self.causes.setdefault(cause, reason)

    def beside(self, cause: Cause) -> list[Cause]:
        """The triggers of the entries that have this one."""
        return [each for entry in self._entries if cause in entry for each in entry]

    def widen(self, path: Path, finding_id: str, reason: str, advice: str) -> None:
        if (rules := rules_of(finding_id))[0] not in RULES_BY_ID:
            return
        self.rules = dict.fromkeys(rules, reason) | self.rules
        self.warnings.append(
            f"{path}: {finding_id} is an ID of the first release with no scenario to go by, so it "
            f"makes every breach of {' and '.join(rules)} known. {advice}"
        )


def is_catalogue(baseline: str) -> bool:
    return baseline.lower() == "catalogue"


def load_baseline(
    baselines: Sequence[str],
    version: tuple[int, ...] | None,
    stored: Callable[[str], Finding | None],
) -> Baseline:
    """Each is a file, or the word `catalogue`. `version` is Nomad's, if that is the target."""
    known = Baseline()
    for path in (Path(it).expanduser() for it in baselines if not is_catalogue(it)):
        for finding_id, entry in known.read(path).items():
            is_narrow = _add_entry(known, finding_id, entry, version, stored(finding_id))
            if not is_narrow and is_from_first_release(finding_id):
                known.widen(path, finding_id, entry.reason, _HOW_TO_NARROW)
    if version is None and any(map(is_catalogue, baselines)):
        known.warnings.append(
            "--baseline catalogue: it lists faults of Nomad, so on this target it makes nothing "
            "known."
        )
    for fault in faults_of(version) if any(map(is_catalogue, baselines)) else ():
        for cause in fault.causes:
            known.add([cause], f"catalogued as {fault.name}")
    return known


def audit_baseline(baselines: Sequence[str]) -> Baseline:
    """An audit has no scenario to experiment with, so only IDs count."""
    known = Baseline()
    for path in (Path(it).expanduser() for it in baselines if not is_catalogue(it)):
        for finding_id, entry in known.read(path).items():
            if is_from_first_release(finding_id):
                advice = "To narrow it, put the ID that this audit gives in its place."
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
    """Says whether anything tells what the entry stands for."""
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
    contracts = [it.finding_id for it in CONTRACTS.values() if it.finding_id[:-2] == finding_id]
    known.reasons |= dict.fromkeys(contracts, entry.reason)
    return bool(causes or faults or contracts or stored)
