"""Jobs: groups of tasks, and what they ask of a node."""

from dataclasses import dataclass
from typing import Literal

JobType = Literal["service", "batch", "system", "sysbatch"]
Lifecycle = Literal["main", "prestart", "prestart-sidecar", "poststart", "poststop"]
DelayFunction = Literal["constant", "exponential", "fibonacci"]
Operator = Literal[
    "=", "==", "is", "!=", "not", "<", "<=", ">", ">=", "is_set", "is_not_set",
    "regexp", "version", "semver", "set_contains", "set_contains_all", "set_contains_any",
    "distinct_hosts", "distinct_property",
]  # fmt: skip


@dataclass(frozen=True)
class Constraint:
    """Either side names a property of the node when it starts with `${`."""

    attribute: str = ""
    operator: Operator = "="
    value: str = ""


@dataclass(frozen=True)
class Port:
    label: str
    static: int = 0  # 0 asks for any port of the node's dynamic range
    network: str = "default"
    ignore_collision: bool = False


@dataclass(frozen=True)
class Reschedule:
    """When a failed allocation is replaced. The default is never."""

    attempts: int = 0
    unlimited: bool = False
    interval_s: int = 7 * 86400
    delay_s: int = 3600
    delay_function: DelayFunction = "constant"
    max_delay_s: int = 86400

    @property
    def enabled(self) -> bool:
        return self.unlimited or self.attempts > 0


@dataclass(frozen=True)
class Task:
    name: str = "main"
    cpu_mhz: int = 100
    cores: int = 0  # whole cores, in place of cpu_mhz
    memory_mb: int = 100
    driver: str = "exec"
    constraints: tuple[Constraint, ...] = ()
    config: str = ""  # stands for all that a task restarts for: image, env, templates
    kill_timeout_s: int = 5  # stands for all that it does not
    lifecycle: Lifecycle = "main"


@dataclass(frozen=True)
class Group:
    name: str
    count: int = 1
    tasks: tuple[Task, ...] = (Task(),)
    disk_mb: int = 100
    ports: tuple[Port, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    reschedule: Reschedule = Reschedule()


@dataclass(frozen=True)
class JobSpec:
    """A job as it is submitted."""

    id: str
    groups: tuple[Group, ...]
    type: JobType = "service"
    priority: int = 50
    datacenters: tuple[str, ...] = ("dc1",)
    constraints: tuple[Constraint, ...] = ()

    @property
    def per_node(self) -> bool:
        """Whether `count` means "on every node" rather than "in all"."""
        return self.type in ("system", "sysbatch")

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)


@dataclass(frozen=True)
class Job(JobSpec):
    """One version of a job, as the scheduler knows it."""

    version: int = 0  # the commit that stored it, so never reused, even after a purge
    stopped: bool = False

    @property
    def spec(self) -> JobSpec:
        return JobSpec(
            self.id, self.groups, self.type, self.priority, self.datacenters, self.constraints
        )
