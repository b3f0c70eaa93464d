"""What a planted fault is, and the decorator that declares one."""

from collections.abc import Callable
from dataclasses import dataclass

from allocheck.checks.planted.patches import AnyPatch, Arguments, Patch, Result


@dataclass(frozen=True)
class Fault:
    name: str
    rule: str  # the rule that it most plainly breaks; no engine is told
    mistake: str
    patches: tuple[AnyPatch, ...]


DECLARED: dict[str, dict[str, Fault]] = {}  # by module and name


def fault(
    rule: str, function: Callable[[*Arguments], Result], *also: AnyPatch
) -> Callable[[Callable[[*Arguments], Result]], None]:
    """Declares the decorated function a faulty version of `function`, whose signature mypy holds
    it to. Its name is the fault's, and its docstring says the mistake."""

    def declare(faulty: Callable[[*Arguments], Result]) -> None:
        name, text = faulty.__name__.replace("_", "-"), faulty.__doc__ or ""
        mistake = text[:1].lower() + text[1:].removesuffix(".")
        patches = (*also, Patch(function, faulty))
        DECLARED.setdefault(faulty.__module__, {})[name] = Fault(name, rule, mistake, patches)

    return declare
