"""Generating nodes and jobs: small, and sized so that a few allocations fill a node."""

from typing import get_args

from allocheck.fuzz import vocabulary
from allocheck.fuzz.source import Source
from allocheck.spec.jobs import (
    Constraint,
    DelayFunction,
    Group,
    JobSpec,
    JobType,
    Lifecycle,
    Port,
    Reschedule,
    Task,
)
from allocheck.spec.nodes import HostNetwork, NodeSpec, Reserved
from allocheck.spec.target import Feature

HOUR_S = 3600  # a delay is over already or hours long, so the wall clock never matters
_FIRST_DYNAMIC = 20000
_STATIC_PORTS = (8080, 8080, 8081, _FIRST_DYNAMIC)
_DELAY_FUNCTIONS: tuple[DelayFunction, ...] = ("constant", "exponential", "fibonacci")


class Parts:
    """Draws the parts of one scenario, using only its features."""

    def __init__(self, source: Source, features: frozenset[Feature]) -> None:
        self.source, self.features = source, features
        self.job_types: list[JobType] = ["service"]
        self.job_types += [kind for kind in ("batch", "system", "sysbatch") if kind in features]
        # Small tasks let counts grow, and leave ports, cores and constraints to be the limit.
        self._small_tasks = source.one_in(3)

    def maybe(self, feature: Feature, odds: int) -> bool:
        return feature in self.features and self.source.one_in(odds)

    def node(self, name: str) -> NodeSpec:
        source, pick = self.source, self.source.pick
        cores = tuple(range(pick((4, 4, 2, 6))))
        if self.maybe("core-gaps", 2):
            cores = pick(((0, 2, 3, 5), (2, 3, 4, 5), (1, 3)))
        described = "constraints" in self.features
        meta = {key: pick(values) for key, values in vocabulary.META.items() if described}
        if "distinct-property" in self.features:
            meta["rack"] = pick(("a", "b", "c"))
        attributes = {key: pick(it) for key, it in vocabulary.ATTRIBUTES.items() if described}
        narrow = self.maybe("dynamic-ports", 2)
        return NodeSpec(
            name,
            datacenter="dc2" if self.maybe("datacenters", 3) else "dc1",
            node_class="big" if self.maybe("constraints", 3) else "",
            cores=cores,
            core_mhz=pick((1000, 1000, 500)),
            memory_mb=pick((1000, 1000, 600, 2000)),
            disk_mb=pick((1000, 600)) if "disk" in self.features else NodeSpec.disk_mb,
            reserved=self._reserved(cores) if self.maybe("reserved", 2) else Reserved(),
            dynamic_ports=(_FIRST_DYNAMIC, _FIRST_DYNAMIC + source.below(4))
            if narrow
            else NodeSpec.dynamic_ports,
            networks=self._networks(),
            drivers=("docker", "exec") if self.maybe("drivers", 2) else ("exec",),
            attributes={key: value for key, value in attributes.items() if not source.one_in(8)},
            meta={key: value for key, value in meta.items() if not source.one_in(8)},
            overcommit=pick(((3, 2), (4, 3), (2, 3))) if self.maybe("elastic", 2) else (1, 1),
        )

    def _reserved(self, cores: tuple[int, ...]) -> Reserved:
        pick = self.source.pick
        return Reserved(
            cpu_mhz=pick((0, 500)),
            memory_mb=pick((0, 200)),
            disk_mb=pick((0, 100)),
            cores=pick(((), (pick(cores),))),
            ports=pick(((), (pick(_STATIC_PORTS),))),
        )

    def _networks(self) -> tuple[HostNetwork, ...]:
        if "host-networks" not in self.features or self.source.one_in(4):
            return (HostNetwork(),)
        address = self.source.pick(("127.0.0.2", "127.0.0.2", HostNetwork.address))
        reserved = (self.source.pick(_STATIC_PORTS),) if self.maybe("reserved", 3) else ()
        return HostNetwork(), HostNetwork("private", address, reserved)

    def job(self, job_id: str, kind: JobType | None = None) -> JobSpec:
        kind = kind or self.source.pick(self.job_types)
        names = ("app", "aux") if self.maybe("groups", 2) else ("app",)
        return JobSpec(
            job_id,
            tuple(self.group(name, kind) for name in names),
            kind,
            self.priority(),
            self.datacenters(),
            self.constraints(),
        )

    def priority(self) -> int:
        if "preemption" not in self.features:
            return 50
        return self.source.pick((50, 10, 90, 10, 90, 20, 59, 60))

    def datacenters(self) -> tuple[str, ...]:
        if "datacenters" not in self.features:
            return ("dc1",)
        return self.source.pick((("dc1",), ("dc1", "dc2"), ("dc1", "dc2"), ("dc2",)))

    def group(self, name: str, kind: JobType) -> Group:
        names: tuple[str, ...] = ("main", "side") if self.maybe("tasks", 2) else ("main",)
        if len(names) > 1 and self.maybe("lifecycle", 3):
            names += ("init",)
        return Group(
            name,
            count=self.count(kind),
            tasks=tuple(self.task(each) for each in names),
            disk_mb=self.disk_mb(),
            ports=self.ports(),
            constraints=self.constraints(),
            reschedule=self.reschedule() if kind in ("service", "batch") else Reschedule(),
        )

    def count(self, kind: JobType) -> int:
        if kind == "system":
            return 1
        return self.source.pick((1, 1, 2) if kind == "sysbatch" else (1, 2, 2, 3, 4))

    def disk_mb(self) -> int:
        return self.source.pick((100, 300, 500)) if "disk" in self.features else Group.disk_mb

    def task(self, name: str) -> Task:
        cores = self.cores()
        return Task(
            name,
            cpu_mhz=Task.cpu_mhz if cores else self.cpu_mhz(),
            cores=cores,
            memory_mb=self.memory_mb(),
            driver="docker" if self.maybe("drivers", 4) else "exec",
            constraints=self.task_constraints() if self.source.one_in(3) else (),
            lifecycle="main" if name == "main" else self.lifecycle(),
        )

    def lifecycle(self) -> Lifecycle:
        return self.source.pick(get_args(Lifecycle)) if "lifecycle" in self.features else "main"

    def cores(self) -> int:
        return self.source.pick((0, 1, 1, 2)) if "cores" in self.features else 0

    def cpu_mhz(self) -> int:
        return 100 if self._small_tasks else self.source.pick((100, 100, 500, 1000, 1500))

    def memory_mb(self) -> int:
        sizes = (100, 50) if self._small_tasks else (100, 200, 200, 300, 400, 500, 800)
        return self.source.pick(sizes)

    def ports(self) -> tuple[Port, ...]:
        ports: list[Port] = []
        for label in ("http", "admin")[: self.source.pick((0, 1, 1, 2))]:
            network = "private" if self.maybe("host-networks", 2) else "default"
            number = self.source.pick(_STATIC_PORTS)
            fresh = all((port.static, port.network) != (number, network) for port in ports)
            if fresh and self.maybe("static-ports", 1 + ("dynamic-ports" in self.features)):
                ports.append(Port(label, number, network, self.maybe("ignore-collision", 2)))
            elif "dynamic-ports" in self.features:
                ports.append(Port(label, 0, network))
        return tuple(sorted(ports, key=lambda port: not port.static))

    def task_constraints(self) -> tuple[Constraint, ...]:
        return (vocabulary.node_constraint(self.source),) if self.maybe("constraints", 3) else ()

    def constraints(self) -> tuple[Constraint, ...]:
        constraints = self.task_constraints()
        if self.maybe("distinct-hosts", 2):
            constraints += (vocabulary.distinct_hosts(self.source),)
        if self.maybe("distinct-property", 2):
            constraints += (vocabulary.distinct_property(self.source),)
        return constraints

    def reschedule(self) -> Reschedule:
        if "reschedule" not in self.features or self.source.one_in(6):
            return Reschedule()
        pick, attempts = self.source.pick, self.source.pick((0, 0, 1, 2, 3))
        function = pick(_DELAY_FUNCTIONS)
        return Reschedule(
            attempts=attempts,
            unlimited=not attempts,
            interval_s=pick((Reschedule.interval_s, 8 * HOUR_S)),
            delay_function=function,
            max_delay_s=pick((Reschedule.max_delay_s, 2 * HOUR_S, 3 * HOUR_S)),
        )
