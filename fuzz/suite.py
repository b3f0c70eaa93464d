"""The stateful suite as one call, for a test."""

import math
from contextlib import closing

from allocheck.checks.findings import Finding, Provenance
from allocheck.checks.judge import Judge
from allocheck.fuzz.work import Refine, Search

_SHRINKING_S = 300


def first_finding(judge: Judge, provenance: Provenance, examples: int) -> Finding | None:
    with closing(judge):
        search = Search(provenance, range(examples), math.inf, known=frozenset())
        for hits in search.run(judge, lambda: False).hits.values():
            return Refine(tuple(hits), _SHRINKING_S).run(judge, lambda: False)
    return None
