"""Guessing which stored scenarios will reach a change, from those that have been played.

Which lines a scenario reaches differs from build to build, so it cannot be stored. But a change is
mostly about some feature, whose words the scenarios that reach it share.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from allocheck.fuzz.guidance.corpus import Text

_WORD = re.compile(r'"([a-z_-]+)"')  # a key, a kind of event, or a choice
_TELLING_WORDS = 3  # of a scenario; more would favour the long ones


class Favouring:
    def __init__(self) -> None:
        self._played, self._reached = Counter[str](), Counter[str]()  # scenarios with each word

    def learn(self, scenario: Text, *, has_reached: bool) -> None:
        words = _words(scenario.text) | {""}  # which stands for every scenario
        self._played.update(words)
        self._reached.update(words if has_reached else ())

    def likeliest(self, waiting: Sequence[Text], count: int) -> list[Text]:
        """None until some scenario has reached the change. Among equals, the order is kept."""
        if not self._reached:
            return []
        usual = self._reached[""] / self._played[""]
        # Each word starts with one scenario's worth of the usual rate, so a rare one tells little.
        lift = {
            word: math.log((self._reached[word] + usual) / (played + 1) / usual)
            for word, played in self._played.items()
        }

        def promise(scenario: Text) -> float:
            lifts = (lift.get(word, 0) for word in _words(scenario.text))
            return round(sum(heapq.nlargest(_TELLING_WORDS, lifts)), 1)

        return heapq.nlargest(count, waiting, key=promise)


@cache
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))
