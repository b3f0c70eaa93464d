"""`allocheck what-if`: simulate a failure or a change on an operator's cluster."""

from argparse import Namespace
from pathlib import Path

from rich.progress import Progress

from allocheck.cli.inputs import Inputs, tell_gaps, write_page
from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.nomad.inputs.jobs import OwnJob
from allocheck.operators.sharing import shared_cases
from allocheck.operators.subjects import copies_of, nodes_by, nodes_named, scaling
from allocheck.operators.trials import expecting, without_parents
from allocheck.operators.what_if import Loss, Preparation, WhatIf
from allocheck.reports.operators.common import certainty_entry
from allocheck.reports.operators.page import what_if_page
from allocheck.reports.operators.what_if import case_entry, doubts_of, print_cases, verdict_in_words
from allocheck.spec.model import Cluster, replace
from allocheck.spec.model import events as ev

_RUNS, _RUNS_OF_EACH = 20, 5
_FLAGS = ("add", "run", "scale", "lose", "drain")


def run(arguments: Namespace, output: Output) -> int:
    if not (arguments.each or any(getattr(arguments, flag) for flag in _FLAGS)):
        raise InputError(f"what if what? Give {', '.join(f'--{it}' for it in _FLAGS)} or --each")
    inputs = Inputs(arguments, output)
    capture = inputs.cluster()
    jobs = [inputs.job(Path(it), capture.version).as_placed(capture) for it in arguments.run or ()]
    preparation, cluster = _prepared(arguments, without_parents(capture), jobs, inputs.namespace)
    capture, loss = expecting(capture, *jobs), _loss(arguments, cluster)
    losses = _each(loss, cluster, arguments.each) if arguments.each else [loss]
    runs = arguments.runs or (_RUNS_OF_EACH if arguments.each else _RUNS)
    with Progress(
        console=output.status, transient=True, disable=not output.status.is_terminal
    ) as bar:
        task, what_if = (
            bar.add_task("Simulating", total=runs * len(losses)),
            WhatIf(capture, preparation),
        )
        cases = shared_cases(what_if, losses, runs, arguments.seed or 0, lambda: bar.advance(task))
    print_cases(output.console, cases, brief=bool(arguments.each))
    tell_gaps(output, capture.not_modelled, capture.caveats)
    if arguments.each:
        output.say(verdict_in_words(cases), "bold")
    write_page(arguments, output, lambda: what_if_page(cluster, cases))
    doubts = doubts_of(cases)
    output.result([], runs=runs, cases=list(map(case_entry, cases)), **certainty_entry(doubts))
    if arguments.strict and any(it.strands for it in cases):
        return 1
    return 2 if arguments.strict and doubts else 0


def _prepared(
    arguments: Namespace, cluster: Cluster, jobs: list[OwnJob], namespace: str
) -> tuple[Preparation, Cluster]:
    """With the cluster and its added nodes and jobs, which later flags may name."""
    added = {it.name: it for text in arguments.add or () for it in copies_of(cluster, text)}
    cluster = replace(
        cluster,
        nodes={**cluster.nodes, **added},
        jobs={**cluster.jobs, **{it.job.id: replace(it.job, stopped=False) for it in jobs}},
    )
    events: list[ev.JobChange] = [ev.RunJob(it.job.spec) for it in jobs]
    events += [scaling(cluster, text, namespace) for text in arguments.scale or ()]
    return Preparation(tuple(added.values()), tuple(events)), cluster


def _loss(arguments: Namespace, cluster: Cluster) -> Loss:
    lost = [it for text in arguments.lose or () for it in nodes_named(cluster, text, "--lose")]
    drained = [it for text in arguments.drain or () for it in nodes_named(cluster, text, "--drain")]
    title = ", ".join(f"{flag} {it}" for flag in _FLAGS for it in getattr(arguments, flag) or ())
    return Loss(title, tuple(lost), tuple(drained))


def _each(base: Loss, cluster: Cluster, key: str) -> list[Loss]:
    losses = []
    for value, nodes in nodes_by(cluster, key, f"--each {key}").items():
        if any(cluster.nodes[name].status != "down" for name in nodes):
            title = f"{base.title}, lose {value if key == 'node' else f'{key}={value}'}"
            losses.append(replace(base, title=title.removeprefix(", "), lost=(*base.lost, *nodes)))
    return losses
