"""The Atheris engine's child process, which libFuzzer drives. It searches, or merges a corpus.

A module gives coverage only if it is first imported under instrumentation. So this one imports
nothing of the project until it has read which packages to instrument.
"""

import os
import sys

import atheris

if __name__ == "__main__":
    _, packages, mode, *arguments = sys.argv
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a target's own prints must not mix with the answer
    if not packages:
        with atheris.instrument_imports(include=["allocheck"], enable_loader_override=False):
            import allocheck.impl.scheduler
            import allocheck.spec.reference.scheduler
            import allocheck.triage.scenario_file  # noqa: F401

    from allocheck.fuzz.engines import atheris_loop

    # Never left, since a target may import its scheduler only when it is first used.
    included = packages.split(",") if packages else ["allocheck.impl"]
    with atheris.instrument_imports(include=included, enable_loader_override=False):
        if mode == "merge":
            atheris_loop.merge(arguments[0], included, arguments[1:])
        else:
            atheris_loop.search([sys.argv[0], *arguments], answer)
