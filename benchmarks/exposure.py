"""Whether `audit` calls a cluster exposed to a catalogued fault, just before that fault shows.

    python -m benchmarks.exposure

The cluster is the implementation's, after all but the last event of the fault's scenario.
"""

from allocheck.impl.scheduler import Implementation
from allocheck.nomad.binaries import version_in
from allocheck.nomad.inputs.capture import Capture
from allocheck.operators.exposure import exposure
from allocheck.spec.model import Group, JobSpec, NodeSpec, Reschedule, Update
from allocheck.spec.model import events as ev
from allocheck.triage.catalogue import KnownFault, faults_of, known_faults
from allocheck.triage.scenario_file import read_scenario

VERSION = (1, 11, 3)


def exposed_after(events: list[ev.Event], version: tuple[int, ...]) -> list[str]:
    scheduler = Implementation()
    for event in events:
        scheduler.advance(event)
    return [it.fault.name for it in exposure(Capture(scheduler.state.snapshot(), version))]


def is_foreseen(fault: KnownFault) -> bool:
    version = max(map(version_in, fault.faulty), key=lambda it: (fault.is_expected_on(it), it))
    return fault.name in exposed_after(list(read_scenario(fault.scenario)[:-1]), version)


def plain_cluster(group: Group) -> list[ev.Event]:
    nodes = [ev.AddNode(NodeSpec(f"n{it}")) for it in range(3)]
    return [*nodes, *(ev.RunJob(JobSpec(it, (group,))) for it in ("web", "db"))]


def main() -> None:
    faults = known_faults().values()
    missed = [it for it in faults if not is_foreseen(it)]
    for fault in missed:
        print(f"missed: {fault.name}, before {type(read_scenario(fault.scenario)[-1]).__name__}")
    print(f"{len(faults) - len(missed)} of {len(faults)} are foreseen.")
    usual = Group("app", 2, reschedule=Reschedule(unlimited=True), update=Update(max_parallel=1))
    for title, group in (("no option", Group("app", 2)), ("a job file's defaults", usual)):
        count = len(exposed_after(plain_cluster(group), VERSION))
        print(f"Service jobs with {title} are exposed to {count} of {len(faults_of(VERSION))}.")


if __name__ == "__main__":
    main()
