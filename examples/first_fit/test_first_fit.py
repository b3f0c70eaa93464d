"""Run `pytest` in this folder. It fails, and shows the bug in two ways."""

from adapter import Adapter

import allocheck

TestFirstFit = allocheck.machine(Adapter).TestCase


def test_first_fit_keeps_its_promises():
    allocheck.check(Adapter)
