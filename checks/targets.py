"""Which target to judge, as plain data that can be sent to a worker and stored with a finding."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from allocheck.checks.judge import Judge
from allocheck.impl.scheduler import Implementation
from allocheck.nomad.binaries import Binary, find_binary
from allocheck.nomad.target import NomadTarget
from allocheck.spec.reference.scheduler import Reference
from allocheck.spec.rules.witnesses import WITNESSES, Witness


@dataclass(frozen=True)
class TargetChoice:
    """With nothing set: the implementation, against the reference."""

    nomad: Binary | None = None

    @property
    def label(self) -> str:
        return self.nomad.label if self.nomad else "the implementation"

    @property
    def flags(self) -> str:
        """What selects it on a command line."""
        return f"--nomad {shlex.quote(self.nomad.given)}" if self.nomad else ""

    def open(self) -> Judge:
        if self.nomad:
            return Judge(NomadTarget(self.nomad))
        return Judge(Implementation(), Reference())

    def witnesses(self) -> list[Witness]:
        """Those that a run on this target can reach."""
        judge = self.open()
        return [
            witness
            for witness in WITNESSES
            if witness.needs in (None, *judge.target.features)
            and (judge.reference or not witness.id.startswith("agreement."))
        ]


def choose_target(
    *, nomad: str | None = None, notify: Callable[[str], None] = lambda message: None
) -> TargetChoice:
    return TargetChoice(find_binary(nomad, notify) if nomad else None)
