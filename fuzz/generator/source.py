"""A source of choices: where the generator gets its numbers from.

The generator is written once over `Source`, and each engine supplies one: a seeded `random`,
Atheris's bytes, or Hypothesis's draws. The same choices always give the same scenario.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")


class Source(ABC):
    """Zero always means the simplest choice: the first option, or no."""

    exhausted = False  # true once a finite source has only zeros left to give

    @abstractmethod
    def below(self, bound: int) -> int: ...

    def pick(self, options: Sequence[_T]) -> _T:
        return options[self.below(len(options))] if len(options) > 1 else options[0]

    def one_in(self, odds: int) -> bool:
        return self.below(odds) == odds - 1

    def usually(self, odds: int) -> bool:
        """For whether to add something: False one time in `odds`."""
        return not self.one_in(odds)

    def weighted(self, options: Sequence[tuple[_T, int]]) -> _T:
        point = self.below(sum(weight for _, weight in options))
        for option, weight in options:
            point -= weight
            if point < 0:
                return option
        raise AssertionError("the source gave a number beyond its bound")

    def some(self, options: Sequence[_T]) -> tuple[_T, ...]:
        """A subset of at least one."""
        return tuple(option for option in options if self.one_in(2)) or (self.pick(options),)


class RandomSource(Source):
    def __init__(self, seed: int, scenario: int) -> None:
        self._random = random.Random(f"{seed}/{scenario}").random

    def below(self, bound: int) -> int:
        return int(self._random() * bound)


class ByteSource(Source):
    """A byte a choice, so that a fuzzer's change of one byte is a change of one choice."""

    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0
        self.exhausted = not data

    def below(self, bound: int) -> int:
        start, self._position = self._position, self._position + (bound - 1).bit_length() // 9 + 1
        self.exhausted = self._position >= len(self._data)
        return int.from_bytes(self._data[start : self._position]) % bound


class ValueSource(ByteSource):
    """It also gives whole values, since a user's code may care for ones that the generator lacks.

    A value is one of the code's own `constants`, or comes straight from the bytes, where libFuzzer
    can move it towards what the code compares it with.
    """

    def __init__(self, data: bytes, constants: Sequence[int | str]) -> None:
        super().__init__(data)
        self._numbers = [it for it in constants if isinstance(it, int)]
        self._words = [it for it in constants if isinstance(it, str) and "${" not in it]

    def number(self) -> int:
        if self._numbers and not self.one_in(2):
            return self.pick(self._numbers) + self.pick((0, 0, 1, -1))
        return self.below(2**15)

    def word(self) -> str:
        return self.pick(self._words or ("",))
