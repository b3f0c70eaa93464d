"""Making a scheduler follow recorded choices."""

from collections.abc import Iterable

from allocheck.spec.model.choices import ChoiceKind, Option


class Follower:
    """A `choose`. Choices are recorded as text. Where the next one is not on offer, or they have
    run out, it takes the canonical one: a faulty scheduler may ask other questions."""

    def __init__(self, choices: Iterable[str] = ()) -> None:
        self.follow(choices)

    def follow(self, choices: Iterable[str]) -> None:
        self._choices = iter(choices)

    def __call__(self, kind: ChoiceKind, options: Iterable[Option]) -> Option:
        wanted, offered = next(self._choices, None), iter(options)
        first = next(offered)
        if wanted is None or str(first) == wanted:
            return first
        return next((option for option in offered if str(option) == wanted), first)
