"""The short way to describe a scheduler: a few plain methods, and no books to keep."""

from collections.abc import Callable
from typing import Literal, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])
INVARIANT_MARK = "_allocheck_invariant"


class Adapter:
    """Subclass this around your scheduler. Each scenario gets a new instance.

    Define these three. Each returns once the scheduler has placed all that it will.

        add_node(name, cpu, memory)
        submit(job, count, cpu, memory)     run `count` instances, each of that size
        placements()                        (job, instance, node) for all that runs now

    Scenarios use these too, if you define them:

        finish(job, instance)               it has run to its end
        scale(job, count)
        cancel(job)
        remove_node(name)                   with all that ran on it

    `submit` may also take `requires`, `ports` and `one_per_node`, and `add_node` may take
    `labels`. See docs/adapters.md.
    """

    # A batch job's finished instance counts toward its job. A service's must be replaced.
    job_type: Literal["batch", "service"] = "batch"
    # Whether one scenario always gives one run. If not, replays are repeated.
    deterministic: bool = True

    def close(self) -> None:
        """Called when a scenario is over."""


def invariant(function: _Function) -> _Function:
    """Makes a rule of a function of the cluster, or of a method of an adapter. It is judged after
    every event, and is broken by a failed `assert`, by False, or by text that says what is wrong.
    """
    setattr(function, INVARIANT_MARK, True)
    return function
