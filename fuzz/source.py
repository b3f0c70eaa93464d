"""A source of choices. The generator is written once over this, and each engine supplies one."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")


class Source(ABC):
    """Zero always means the simplest choice: the first option, or no."""

    @abstractmethod
    def below(self, bound: int) -> int: ...

    def pick(self, options: Sequence[_T]) -> _T:
        return options[self.below(len(options))] if len(options) > 1 else options[0]

    def one_in(self, odds: int) -> bool:
        return self.below(odds) == odds - 1

    def weighted(self, options: Sequence[tuple[_T, int]]) -> _T:
        point = self.below(sum(weight for _, weight in options))
        for option, weight in options:
            point -= weight
            if point < 0:
                return option
        raise AssertionError("the source gave a number beyond its bound")

    def some(self, options: Sequence[_T]) -> tuple[_T, ...]:
        """At least one."""
        return tuple(option for option in options if self.one_in(2)) or (self.pick(options),)


class RandomSource(Source):
    def __init__(self, seed: int, scenario: int) -> None:
        self._random = random.Random(f"{seed}/{scenario}").random

    def below(self, bound: int) -> int:
        return int(self._random() * bound)
