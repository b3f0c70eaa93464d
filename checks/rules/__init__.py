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

Rules use the spec's definitions, but never the reference scheduler's decisions.
"""

import importlib
import pkgutil
from collections.abc import Iterable

from allocheck.checks.rules.base import DECLARED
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


def rules_named(words: Iterable[str], place: str) -> frozenset[str]:
    """The IDs of these rules, and of the rules of these families. `place` is for an error."""
    families = {rule.family for rule in RULES}
    wanted = {word.strip().lower().replace("_", "-").removesuffix(".*") for word in words} - {""}
    for word in sorted(wanted - families - RULES_BY_ID.keys()):
        hint = nearest(word, [*families, *RULES_BY_ID]) or "`allocheck rules` lists them"
        raise InputError(f"{place}: no rule or family {word!r}; {hint}")
    return frozenset(rule.id for rule in RULES if wanted & {rule.id, rule.family})
