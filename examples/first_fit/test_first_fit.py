"""Run `pytest` in this folder. It fails, and shows the bug."""

from adapter import Adapter

import allocheck


def test_first_fit_keeps_its_promises():
    allocheck.check(Adapter)
