"""The stateful suite as one call, for a test."""

import math
from contextlib import closing

from allocheck.checks.findings import Finding, Provenance
from allocheck.checks.judge import Judge
from allocheck.errors import AllocheckError
from allocheck.fuzz.work import Search
from allocheck.triage.examine import Examine

_SHRINKING_S = 300


def first_finding(judge: Judge, provenance: Provenance, examples: int) -> Finding | None:
    with closing(judge):
        search = Search(provenance, range(examples), math.inf, stops=True)
        tally = search.run(judge, lambda: False)
        if hit := tally.plainest_hit():
            return Examine(hit, _SHRINKING_S).run(judge, lambda: False).finding
    if tally.doubt:
        raise AllocheckError(f"could not decide: {tally.doubt}")
    return None
