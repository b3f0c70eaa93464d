"""Generating jobs: small, and sized so that a few allocations fill a node."""

from typing import get_args

from allocheck.fuzz import vocabulary
from allocheck.fuzz.source import Source
from allocheck.spec.model import (
    Affinity,
    Constraint,
    DelayFunction,
    DeviceAsk,
    Disconnect,
    Group,
    JobSpec,
    JobType,
    Lifecycle,
    Port,
    Reschedule,
    Spread,
    Strategy,
    Task,
    Update,
)
from allocheck.target import Feature

HOUR_S = 3600  # a delay is over already or hours long, so the wall clock never matters
# With "timers", deadlines and delays may be seconds instead, and a scenario waits for them.
SHORT_S = 5
FIRST_DYNAMIC = 20000
STATIC_PORTS = (8080, 8080, 8081, FIRST_DYNAMIC)
_DELAY_FUNCTIONS: tuple[DelayFunction, ...] = ("constant", "exponential", "fibonacci")


class Parts:
    """Draws the parts of one scenario, using only its features."""

    def __init__(self, source: Source, features: frozenset[Feature]) -> None:
        self.source, self.features = source, features
        self.job_types: list[JobType] = ["service"]
        self.job_types += [kind for kind in ("batch", "system", "sysbatch") if kind in features]
        # Small tasks let counts grow, and leave ports, cores and constraints to be the limit.
        self._small_tasks = source.one_in(3)
        self._auto_promote = self.maybe("canaries", 2)  # a job's groups must agree on it

    def maybe(self, feature: Feature, odds: int) -> bool:
        return feature in self.features and self.source.one_in(odds)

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
            self.pool(),
            self.affinities(kind, 3),
            self.spreads(kind, 3),
            self.maybe("all-at-once", 2),
        )

    def pool(self) -> str:
        return (
            self.source.pick(("default", "all", "blue")) if "pools" in self.features else "default"
        )

    def affinities(self, kind: JobType, odds: int = 2) -> tuple[Affinity, ...]:
        if kind not in ("service", "batch") or not self.maybe("affinity", odds):
            return ()
        return tuple(vocabulary.affinity(self.source) for _ in range(self.source.pick((1, 2, 2))))

    def spreads(self, kind: JobType, odds: int = 2) -> tuple[Spread, ...]:
        chosen = kind in ("service", "batch") and self.maybe("spread", odds)
        return (vocabulary.spread(self.source),) if chosen else ()

    def update(self, kind: JobType) -> Update:
        source, pick = self.source, self.source.pick
        needs = {"service": "deployments", "system": "system-deployments"}.get(kind)
        if needs not in self.features or source.one_in(5):
            return Update()
        canary = pick((1, 2, 1, 0)) if "canaries" in self.features else 0
        deadline_s = pick((Update.progress_deadline_s, 0, 2 * HOUR_S))
        if "no-deadline" not in self.features:
            deadline_s = deadline_s or Update.progress_deadline_s
        return Update(
            max_parallel=pick((1, 2, 1, 4)),
            canary=canary * 50 if kind == "system" else canary,
            auto_promote=bool(canary) and self._auto_promote,
            auto_revert=source.one_in(2),
            progress_deadline_s=SHORT_S if self.maybe("timers", 2) else deadline_s,
        )

    def disconnect(self, kind: JobType) -> Disconnect:
        if kind == "sysbatch" or "disconnects" not in self.features or self.source.one_in(4):
            return Disconnect()
        lost_after_s = 2 * SHORT_S if self.maybe("timers", 4) else 3 * HOUR_S
        if "reconnect-strategies" not in self.features:
            return Disconnect(lost_after_s)
        return Disconnect(
            lost_after_s, not self.source.one_in(4), self.source.pick(get_args(Strategy))
        )

    def devices(self) -> tuple[DeviceAsk, ...]:
        if "devices" not in self.features:
            return ()
        types = self.source.pick(((), ("gpu",), ("gpu",), ("gpu", "fpga"), ("gpu", "gpu")))
        by_id = "device-ids" in self.features
        return tuple(vocabulary.device_ask(self.source, each, by_id) for each in types)

    def priority(self) -> int:
        if "preemption" not in self.features:
            return 50
        return self.source.pick((50, 10, 90, 10, 90, 20, 59, 60))

    def datacenters(self) -> tuple[str, ...]:
        if "datacenters" not in self.features:
            return ("dc1",)
        if self.maybe("wildcards", 2):
            return (self.source.pick(("*", "dc*", "*2", "d*c1")),)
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
            update=self.update(kind),
            migrate_parallel=2 if kind == "service" and self.maybe("drains", 3) else 1,
            disconnect=self.disconnect(kind),
            sticky=self.maybe("sticky", 2),
            affinities=self.affinities(kind),
            spreads=self.spreads(kind),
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
            memory_max_mb=1000 if self.maybe("memory-max", 2) else 0,
            devices=self.devices() if name == "main" or self.source.one_in(3) else (),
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
            number = self.source.pick(STATIC_PORTS)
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
            delay_s=SHORT_S if self.maybe("timers", 2) else Reschedule.delay_s,
            delay_function=function,
            max_delay_s=pick((Reschedule.max_delay_s, 2 * HOUR_S, 3 * HOUR_S)),
        )
