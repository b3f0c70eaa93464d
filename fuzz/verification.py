"""Units of work for `allocheck explore` and `allocheck prove`, so that workers can share them."""

from collections.abc import Callable
from dataclasses import dataclass

from allocheck.checks.contracts.prover import Verdict, prove
from allocheck.checks.explore.profiles import Profile
from allocheck.checks.explore.run import Explored, explore
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.triage.experiment import within


@dataclass(frozen=True)
class Explore:
    profile: Profile
    target: TargetChoice
    seconds: float
    keep_graph: bool

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Explored:
        has_time = within(self.seconds, cancelled)
        return explore(self.profile, self.target, has_time, keep_graph=self.keep_graph)


@dataclass(frozen=True)
class Prove:
    contract: str
    target: TargetChoice
    seconds: float

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Verdict:
        return prove(self.contract, self.target, self.seconds)
