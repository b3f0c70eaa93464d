"""The rules. Each states one promise of a scheduler, and finds the breaches of it in a step.

A rule's ID is `family.detail`, and it lives in the module of its family. Some modules hold part
of a large family: `client_reports` and `history` (intake), `victims` (preemption), `metrics` and
`dry_runs` (status), `csi` (volumes), `drains` and `updates` (disruption, and `progress.updated`).
To add a rule, declare it in any module here.

The other modules hold what several families share:

- `step`: what a step placed, stopped and evaluated. `seen`: what the scheduler saw of it.
- `missing`: what a job lacks. `owed`: how much of that the step had to try.
- `candidates`: the nodes that could take an allocation. `refusals`: those for what is owed.
- `plan_order`: what each node held at the moment of a placement.
- `normal_form` and `differences`: comparing records.
- `allocs`, `exclusive` and `exemptions`: helpers and exemptions with several users.
- `sets`: which rules any scheduler owes, and which are Nomad's policy.

Rules use the spec's definitions, but never the reference scheduler's decisions.
"""

import importlib
import pkgutil
import re
from collections.abc import Iterable

from allocheck.checks.rules.base import DECLARED, Rule
from allocheck.checks.rules.sets import set_of
from allocheck.codec import nearest
from allocheck.errors import InputError

for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

RULES = tuple(sorted(DECLARED, key=lambda rule: rule.rank))
RULES_BY_ID = {rule.id: rule for rule in RULES}
EXEMPTIONS = {each.name: each for rule in RULES for each in rule.exemptions}
# What holds when any node that fits may be taken, as in the model checker.
UNSCORED_RULES = tuple(
    rule for rule in RULES if rule.id not in ("score.not-worse", "score.reported")
)


def is_rule(rule_id: str) -> bool:
    return rule_id in RULES_BY_ID or bool(re.fullmatch(r"invariant\.[a-z0-9-]+", rule_id))


def rule_of(rule_id: str) -> Rule:
    """A user's invariant is known by its ID alone, since reading a finding imports no code."""
    statement = "An invariant of your own holds after every event."
    return RULES_BY_ID.get(rule_id) or Rule(rule_id, statement, 8900, "Your own code.", "step")


def rules_named(words: Iterable[str], place: str) -> frozenset[str]:
    """The IDs of the rules that these IDs, families and sets stand for. `place` is for an error."""
    names = {rule.id: {rule.id, rule.family, set_of(rule)} for rule in RULES}
    known = sorted(set().union(*names.values()))
    wanted = {word.strip().lower().replace("_", "-").removesuffix(".*") for word in words} - {""}
    for word in sorted(wanted.difference(known)):
        hint = nearest(word, known) or "`allocheck rules` lists them"
        raise InputError(f"{place}: no rule or family {word!r}; {hint}")
    return frozenset(rule_id for rule_id, its in names.items() if wanted & its)
