"""Drawing jobs, and changes to them. Jobs are small, and a few of their allocations fill a node.

All that the generator knows of a job's fields is here. For a new field, draw it in `job`, `group`
or `task`, and add a row to `edit`. If a job file can hold a value that a scenario cannot, add it to
`CLAMPED` too. Arguments are drawn in the order in which they are written, so reordering them
changes every seed's scenarios.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import get_args

from allocheck.fuzz.generator import properties, volumes
from allocheck.fuzz.generator.features import Draw
from allocheck.fuzz.generator.source import Source
from allocheck.spec.model import (
    Affinity,
    Constraint,
    DelayFunction,
    DeviceAsk,
    Disconnect,
    Group,
    Job,
    JobSpec,
    JobType,
    Lifecycle,
    Parameterized,
    Periodic,
    Port,
    Reschedule,
    Spread,
    Strategy,
    Task,
    Update,
    replace,
)
from allocheck.spec.model import events as ev
from allocheck.target import Feature

HOUR_S = 3600  # a delay is over already or hours long, so the wall clock never matters
# With "timers", deadlines and delays may be seconds instead, and a scenario waits for them.
SHORT_S = 5
FIRST_DYNAMIC = 20000
STATIC_PORTS = (8080, 8080, 8081, FIRST_DYNAMIC)
_LIFECYCLES: tuple[Lifecycle, ...] = get_args(Lifecycle)
# For `fuzz --job`: the range into which each of these fields of a job, group or task is moved.
CLAMPED: dict[str, tuple[float, float]] = {
    "priority": (-inf, 100),
    "disk_mb": (10, inf),
    "kill_timeout_s": (1, 60),
    "memory_max_mb": (0, inf),
}


class JobDraw(Draw):
    """Draws one scenario's jobs, using only its features. An option that is listed twice is twice
    as likely."""

    def __init__(self, source: Source, features: frozenset[Feature]) -> None:
        super().__init__(source, features)
        self.job_types: list[JobType] = [] if "no-services" in features else ["service"]
        self.job_types += [kind for kind in ("batch", "system", "sysbatch") if kind in features]
        # Small tasks let counts grow, and leave ports, cores and constraints to be the limit.
        self._small_tasks = self.one_in(3)
        self._auto_promote = self.maybe("canaries", 2)  # a job's groups must agree on it

    def job(self, job_id: str, kind: JobType | None = None) -> JobSpec:
        kind = kind or self.pick(self.job_types)
        names = ("app", "aux") if self.maybe("groups", 2) else ("app",)
        is_finite = kind in ("batch", "sysbatch")
        is_periodic = is_finite and self.allows("periodic") and self.usually(3)
        is_parameterized = is_finite and not is_periodic and self.maybe("parameterized", 2)
        return JobSpec(
            job_id,
            groups=tuple(self.group(name, kind) for name in names),
            type=kind,
            priority=self.priority(),
            datacenters=self.datacenters(),
            constraints=(*self.constraints(), *properties.selectors(self)),
            pool=self.pool(),
            affinities=self.affinities(kind, 3),
            spreads=self.spreads(kind, 3),
            all_at_once=self.maybe("all-at-once", 2),
            periodic=Periodic(prohibit_overlap=not self.one_in(3)) if is_periodic else None,
            parameterized=Parameterized() if is_parameterized else None,
        )

    def group(self, name: str, kind: JobType) -> Group:
        names: tuple[str, ...] = ("main", "side") if self.maybe("tasks", 2) else ("main",)
        if len(names) > 1 and self.maybe("lifecycle", 3):
            names += ("init",)
        count = self.pick({"system": (1,), "sysbatch": (1, 1, 2)}.get(kind, (1, 2, 2, 3, 4)))
        return Group(
            name,
            count,
            tasks=tuple(self.task(each, kind) for each in names),
            disk_mb=self.disk_mb(),
            ports=self.ports(),
            constraints=self.constraints(),
            reschedule=self.reschedule() if kind in ("service", "batch") else Reschedule(),
            update=(update := self.update(kind)),
            migrate_parallel=2 if kind == "service" and self.maybe("drains", 3) else 1,
            disconnect=self.disconnect(kind),
            sticky=self.maybe("sticky", 2),
            affinities=self.affinities(kind),
            spreads=self.spreads(kind),
            volumes=volumes.volume_asks(
                self, count, may_be_own=kind in ("service", "batch") and not update.canary
            ),
            max_run_duration_s=self.max_run_s() if kind in ("batch", "sysbatch") else 0,
        )

    def task(self, name: str, kind: JobType) -> Task:
        cores = self.pick_with("cores", (0, 1, 1, 2))
        return Task(
            name,
            cpu_mhz=Task.cpu_mhz if cores else self.cpu_mhz(),
            cores=cores,
            memory_mb=self.memory_mb(),
            driver="docker" if self.maybe("drivers", 4) else "exec",
            constraints=self.task_constraints() if self.one_in(3) else (),
            lifecycle="main" if name == "main" else self.lifecycle(),
            memory_max_mb=1000 if self.maybe("memory-max", 2) else 0,
            devices=self.devices() if name == "main" or self.one_in(3) else (),
            affinities=self.affinities(kind, 6),
        )

    def edit(self, job: Job, group: Group, new_config: str) -> ev.JobChange:
        """A change of one thing, so that a breach has one cause."""
        pick, task = self.pick, self.pick(group.tasks)
        of_job, of_group = ev.UpdateJob(job.id), ev.UpdateGroup(job.id, group.name)
        of_task = ev.UpdateTask(job.id, group.name, task.name)
        toggled = tuple(
            replace(port, ignore_collision=bool(port.static) and not port.ignore_collision)
            for port in group.ports
        )
        asks = partial(volumes.volume_asks, self, group.count)
        # Functions, so that only the change that is picked uses up choices.
        changes: list[tuple[Feature | None, Callable[[], ev.JobChange]]] = [
            (None, lambda: replace(of_task, kill_timeout_s=task.kill_timeout_s % 60 + 1)),
            (None, lambda: replace(of_task, config=new_config)),
            (None, lambda: replace(of_task, memory_mb=self.memory_mb())),
            (None, lambda: replace(of_task, cpu_mhz=self.cpu_mhz())),
            (None, lambda: replace(of_job, priority=self.priority() + pick((1, 0)))),
            (None, lambda: ev.RunJob(job.spec)),
            (None, lambda: replace(of_job, constraints=self.constraints())),
            (None, lambda: replace(of_group, constraints=self.constraints())),
            ("constraints", lambda: replace(of_task, constraints=self.task_constraints())),
            ("cores", lambda: replace(of_task, cores=pick((1, 2)))),
            ("lifecycle", lambda: replace(of_task, lifecycle=self.lifecycle(task, group))),
            ("drivers", lambda: replace(of_task, driver=pick(("docker", "exec")))),
            ("disk", lambda: replace(of_group, disk_mb=self.disk_mb())),
            ("static-ports", lambda: replace(of_group, ports=self.ports())),
            ("dynamic-ports", lambda: replace(of_group, ports=self.ports())),
            ("ignore-collision", lambda: replace(of_group, ports=toggled)),
            ("reschedule", lambda: replace(of_group, reschedule=self.reschedule())),
            ("datacenters", lambda: replace(of_job, datacenters=self.datacenters())),
            ("deployments", lambda: replace(of_group, update=self.update(job.type))),
            ("disconnects", lambda: replace(of_group, disconnect=self.disconnect(job.type))),
            ("sticky", lambda: replace(of_group, sticky=not group.sticky)),
            ("affinity", lambda: replace(of_group, affinities=self.affinities(job.type))),
            ("spread", lambda: replace(of_job, spreads=self.spreads(job.type))),
            ("affinity", lambda: replace(of_job, affinities=self.affinities(job.type))),
            ("spread", lambda: replace(of_group, spreads=self.spreads(job.type))),
            ("pools", lambda: replace(of_job, pool=self.pool())),
            ("memory-max", lambda: replace(of_task, memory_max_mb=pick((1000, 0, 2000)))),
            ("devices", lambda: replace(of_task, devices=self.devices())),
            ("volumes", lambda: replace(of_group, volumes=asks(may_be_own=True))),
            ("csi", lambda: replace(of_group, volumes=asks(may_be_own=True))),
            ("max-run", lambda: replace(of_group, max_run_duration_s=self.max_run_s())),
            ("stop-on-client", lambda: replace(of_group, disconnect=self.disconnect(job.type))),
            ("groups", lambda: ev.AddGroup(job.id, self.group(pick(("aux", "app")), job.type))),
            ("groups", lambda: ev.RemoveGroup(job.id, group.name)),
        ]
        return self.pick_allowed(changes)()

    # Resources

    def cpu_mhz(self) -> int:
        return 100 if self._small_tasks else self.pick((100, 100, 500, 1000, 1500))

    def memory_mb(self) -> int:
        return self.pick((100, 50) if self._small_tasks else (100, 200, 200, 300, 400, 500, 800))

    def disk_mb(self) -> int:
        return self.pick_with("disk", (100, 300, 500))

    def lifecycle(self, task: Task | None = None, group: Group | None = None) -> Lifecycle:
        mains = [it for it in group.tasks if it.lifecycle == "main"] if group else []
        if mains == [task] and "no-main-task" not in self.features:
            return "main"
        return self.pick_with("lifecycle", _LIFECYCLES)

    def devices(self) -> tuple[DeviceAsk, ...]:
        types = self.pick_with("devices", ((), ("gpu",), ("gpu",), ("gpu", "fpga"), ("gpu", "gpu")))
        return tuple(properties.device_ask(self, each) for each in types)

    def ports(self) -> tuple[Port, ...]:
        ports: list[Port] = []
        for label in ("http", "admin")[: self.pick((0, 1, 1, 2))]:
            network = "private" if self.maybe("host-networks", 2) else "default"
            number = self.pick(STATIC_PORTS)
            fresh = all((port.static, port.network) != (number, network) for port in ports)
            if fresh and self.maybe("static-ports", 1 + ("dynamic-ports" in self.features)):
                ports.append(Port(label, number, network, self.maybe("ignore-collision", 2)))
            elif "dynamic-ports" in self.features:
                ports.append(Port(label, 0, network))
        return tuple(sorted(ports, key=lambda port: not port.static))

    # Where it may run

    def priority(self) -> int:
        return self.pick_with("preemption", (50, 10, 90, 10, 90, 20, 59, 60))

    def pool(self) -> str:
        return self.pick_with("pools", ("default", "all", "blue"))

    def datacenters(self) -> tuple[str, ...]:
        if "datacenters" in self.features and self.maybe("wildcards", 2):
            return (self.pick(("*", "dc*", "*2", "d*c1")),)
        return self.pick_with("datacenters", (("dc1",), ("dc1", "dc2"), ("dc1", "dc2"), ("dc2",)))

    def task_constraints(self) -> tuple[Constraint, ...]:
        return (properties.node_constraint(self),) if self.maybe("constraints", 3) else ()

    def constraints(self) -> tuple[Constraint, ...]:
        return (*self.task_constraints(), *properties.distinct_constraints(self))

    def affinities(self, kind: JobType, odds: int = 2) -> tuple[Affinity, ...]:
        chosen = kind in ("service", "batch") and self.maybe("affinity", odds)
        count = self.pick((1, 2, 2)) if chosen else 0
        return tuple(properties.affinity(self) for _ in range(count))

    def spreads(self, kind: JobType, odds: int = 2) -> tuple[Spread, ...]:
        chosen = kind in ("service", "batch") and self.maybe("spread", odds)
        return (properties.spread(self),) if chosen else ()

    # Policies

    def reschedule(self) -> Reschedule:
        if "reschedule" not in self.features or not self.usually(6):
            return Reschedule()
        return Reschedule(
            attempts=(attempts := self.pick((0, 0, 1, 2, 3))),
            unlimited=not attempts,
            delay_function=self.pick(get_args(DelayFunction)),
            interval_s=self.pick((Reschedule.interval_s, 8 * HOUR_S)),
            delay_s=SHORT_S if self.maybe("timers", 2) else Reschedule.delay_s,
            max_delay_s=self.pick((Reschedule.max_delay_s, 2 * HOUR_S, 3 * HOUR_S)),
        )

    def update(self, kind: JobType) -> Update:
        needs = {"service": "deployments", "system": "system-deployments"}.get(kind)
        if needs not in self.features or not self.usually(5):
            return Update()
        canary = self.pick((1, 2, 1, 0)) if "canaries" in self.features else 0
        no_deadline = 0 if "no-deadline" in self.features else Update.progress_deadline_s
        deadline_s = self.pick((Update.progress_deadline_s, no_deadline, 2 * HOUR_S))
        return Update(
            max_parallel=self.pick((1, 2, 1, 4)),
            canary=canary * 50 if kind == "system" else canary,
            auto_promote=bool(canary) and self._auto_promote,
            auto_revert=self.one_in(2),
            progress_deadline_s=SHORT_S if self.maybe("timers", 2) else deadline_s,
        )

    def max_run_s(self) -> int:
        return self.pick_with("max-run", (0, HOUR_S, 2 * HOUR_S))

    def disconnect(self, kind: JobType) -> Disconnect:
        if kind in ("service", "batch") and self.maybe("stop-on-client", 2):
            return Disconnect(stop_on_client_after_s=1 if self.maybe("timers", 2) else HOUR_S)
        if kind == "sysbatch" or "disconnects" not in self.features or not self.usually(4):
            return Disconnect()
        return Disconnect(
            lost_after_s=2 * SHORT_S if self.maybe("timers", 4) else 3 * HOUR_S,
            replace=not self.maybe("reconnect-strategies", 4),
            reconcile=self.pick_with("reconnect-strategies", get_args(Strategy)),
        )
