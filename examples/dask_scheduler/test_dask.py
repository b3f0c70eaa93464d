"""Run `pytest` in this folder, with `allocheck[dask]` installed."""

from pathlib import Path

from dask_adapter import Dask

import allocheck


def test_dask_has_no_fault_but_the_known_ones():
    allocheck.check(Dask, baseline=Path(__file__).with_name("baseline.toml"))
