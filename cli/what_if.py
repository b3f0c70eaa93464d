"""`allocheck what-if`: simulate a failure or a change on an operator's cluster."""

from argparse import Namespace
from pathlib import Path

from allocheck.cli.inputs import Inputs, tell_gaps
from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.nomad.inputs.jobs import OwnJob
from allocheck.operators.subjects import copies_of, nodes_by, nodes_named, scaling
from allocheck.operators.trials import without_parents
from allocheck.operators.what_if import Change, WhatIf
from allocheck.reports.operators import outcomes_entry, print_outcomes
from allocheck.reports.words import plural
from allocheck.spec.model import Cluster, replace
from allocheck.spec.model import events as ev

_RUNS, _RUNS_OF_EACH = 20, 5
_FLAGS = ("add", "run", "scale", "lose", "drain")


def run(arguments: Namespace, output: Output) -> int:
    if not (arguments.each or any(getattr(arguments, flag) for flag in _FLAGS)):
        raise InputError(f"what if what? Give {', '.join(f'--{it}' for it in _FLAGS)} or --each")
    inputs = Inputs(arguments, output)
    capture = inputs.cluster()
    read = (inputs.job(Path(each), capture.version) for each in arguments.run or ())
    jobs = [it.as_placed(knows_volumes=capture.knows_volumes) for it in read]
    change, cluster = _change(arguments, without_parents(capture), jobs, inputs.namespace)
    changes = _each(change, cluster, arguments.each) if arguments.each else [change]
    runs = arguments.runs or (_RUNS_OF_EACH if arguments.each else _RUNS)
    what_if, entries, harmful = WhatIf(capture, runs, arguments.seed or 0), [], 0
    for each in changes:
        outcomes = what_if.outcomes(each)
        print_outcomes(output.console, each, outcomes, brief=bool(arguments.each))
        entries.append(outcomes_entry(each, outcomes))
        harmful += any(outcome.unplaced for outcome in outcomes)
    not_modelled = {**capture.not_modelled, **{it.job.id: it.not_modelled for it in jobs}}
    tell_gaps(output, not_modelled, capture.caveats)
    if arguments.each:
        failures = plural(len(changes), "failure")
        output.say(f"{harmful} of {failures} can leave work unplaced.", "bold")
    output.result([], runs=runs, cases=entries)
    return 0


def _change(
    arguments: Namespace, cluster: Cluster, jobs: list[OwnJob], namespace: str
) -> tuple[Change, Cluster]:
    """The change, and the cluster with its added nodes and jobs, which later flags may name."""
    added = {it.name: it for text in arguments.add or () for it in copies_of(cluster, text)}
    cluster = replace(
        cluster,
        nodes={**cluster.nodes, **added},
        jobs={**cluster.jobs, **{it.job.id: replace(it.job, stopped=False) for it in jobs}},
    )
    events: list[ev.Event] = [ev.Together(tuple(map(ev.AddNode, added.values())))]
    events += [ev.RunJob(it.job.spec) for it in jobs]
    events += [scaling(cluster, text, namespace) for text in arguments.scale or ()]
    lost = [it for text in arguments.lose or () for it in nodes_named(cluster, text, "--lose")]
    drained = [it for text in arguments.drain or () for it in nodes_named(cluster, text, "--drain")]
    title = ", ".join(f"{flag} {it}" for flag in _FLAGS for it in getattr(arguments, flag) or ())
    return Change(title, tuple(events), tuple(lost), tuple(drained)), cluster


def _each(base: Change, cluster: Cluster, key: str) -> list[Change]:
    changes = []
    for value, nodes in nodes_by(cluster, key, f"--each {key}").items():
        if any(cluster.nodes[name].status != "down" for name in nodes):
            title = f"{base.title}, lose {value if key == 'node' else f'{key}={value}'}"
            changes.append(replace(base, title=title.removeprefix(", "), lost=(*base.lost, *nodes)))
    return changes
