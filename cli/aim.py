"""What `fuzz` is aimed at: some features, a scenario's neighbourhood, or the lines of a diff."""

from argparse import Namespace

from allocheck.checks.targets.choice import TargetChoice
from allocheck.cli.subjects import subject_of
from allocheck.codec import nearest
from allocheck.errors import InputError
from allocheck.fuzz.generator.features import features_in
from allocheck.fuzz.generator.mutation import Mutator
from allocheck.nomad.binaries import functions_of
from allocheck.nomad.coverage.diff import Line, blocks_on, changed_lines
from allocheck.target import ALL_FEATURES, Feature


def features_of(arguments: Namespace, target: TargetChoice) -> frozenset[Feature]:
    if not arguments.features:
        return frozenset()
    supported, chosen = target.features(), set[Feature]()
    for word in filter(None, map(str.strip, arguments.features.split(","))):
        if not (named := _features_named(word.lower().replace("_", "-"))):
            every = f"expected some of: {', '.join(sorted(supported))}"
            raise InputError(
                f"--features: no feature {word!r}; {nearest(word, supported) or every}"
            )
        if not named & supported:
            raise InputError(f"--features: {target.label} does not have {word}")
        chosen |= named & supported
    return frozenset(chosen)


def _features_named(word: str) -> set[Feature]:
    """In the singular or the plural. `ports` names all that have that word in their names."""
    exact = {it for it in ALL_FEATURES if it.rstrip("s") == word.rstrip("s")}
    return exact or {it for it in ALL_FEATURES if word in it.split("-")}


def neighbourhood_of(
    arguments: Namespace, target: TargetChoice, features: frozenset[Feature]
) -> Mutator | None:
    if not arguments.around:
        return None
    if arguments.engine not in (None, "random") or arguments.job:
        other = "--job" if arguments.job else f"--engine {arguments.engine}"
        raise InputError(f"--around: it varies one scenario, so it cannot go with {other}")
    if not (events := subject_of(arguments.around, arguments.out).events):
        raise InputError(f"--around {arguments.around}: the scenario has no events")
    if lacking := features_in(events) - target.features():
        raise InputError(
            f"--around {arguments.around}: {target.label} does not have {min(lacking)}"
        )
    return Mutator((events,), features)


def change_of(arguments: Namespace, target: TargetChoice) -> dict[Line, frozenset[int]] | None:
    """Each changed line, with its blocks."""
    if not arguments.changed:
        return None
    lines = changed_lines(arguments.changed)
    if not (target.nomad and target.nomad.counts_coverage):
        raise InputError(
            f"--changed: {target.label} counts no coverage; it needs --nomad with a binary that "
            "was built with Go's coverage counters"
        )
    return blocks_on(lines, functions_of(target.nomad))
