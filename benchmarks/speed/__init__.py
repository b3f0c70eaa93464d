"""`make bench`: each figure beside its baseline, measured in one run on an idle machine."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""
    aim: str = ""
