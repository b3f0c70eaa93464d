"""Jobs: what users ask to have run.

A job has groups, and a group has tasks. The group is the unit of scheduling: its tasks go to one
node together, as one allocation, and the job asks for `count` of those. The job's type says how
many there are and for how long:

    service    `count` in all, kept running for ever
    batch      `count` in all, each run to completion once
    system     one on every node that suits it, kept running
    sysbatch   `count` on every node that suits it, each run to completion once

>>> api = Group("api", count=3, tasks=(Task(memory_mb=256),), ports=(Port("http"),))
>>> JobSpec("web", (api,)).per_node, JobSpec("logs", (Group("ship"),), "system").per_node
(False, True)

Each change to a job makes a new version, and every allocation runs one version.

The defaults here are the plainest values, and some are not those of a Nomad job file:

                    here                   in a job file
    memory, disk    100 MB each            300 MB each
    datacenters     dc1                    all
    a failure       is never rescheduled   a service's without limit, a batch job's once a day
    an update       replaces all at once   replaces one at a time (service and system jobs)
"""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Annotated, Literal

from allocheck.spec.model.ranges import Amount, Between, Positive, Seconds
from allocheck.spec.model.volumes import VolumeAsk, VolumeType

JobType = Literal["service", "batch", "system", "sysbatch"]
# When a task runs: before the main tasks, beside them, or after them.
Lifecycle = Literal["main", "prestart", "prestart-sidecar", "poststart", "poststop"]
DelayFunction = Literal["constant", "exponential", "fibonacci"]
# Who survives when an allocation comes back to find itself replaced.
Strategy = Literal["best_score", "keep_original", "keep_replacement", "longest_running"]
Operator = Literal[
    "=", "==", "is", "!=", "not", "<", "<=", ">", ">=", "is_set", "is_not_set",
    "regexp", "version", "semver", "set_contains", "set_contains_all", "set_contains_any",
    "distinct_hosts", "distinct_property",
]  # fmt: skip


@dataclass(frozen=True)
class Constraint:
    """A condition that a node must meet. A side that starts with `${` names a property of it."""

    attribute: str = ""
    operator: Operator = "="
    value: str = ""


@dataclass(frozen=True)
class Affinity(Constraint):
    """A constraint that only prefers. A negative weight avoids."""

    weight: int = 50


@dataclass(frozen=True)
class Share:
    """The share of a group that a spread wants on one value of its attribute."""

    value: str
    percent: int


@dataclass(frozen=True)
class Spread:
    """A wish to spread a group over the values of an attribute: evenly, if it has no targets."""

    attribute: str
    weight: int = 50
    targets: tuple[Share, ...] = ()


@dataclass(frozen=True)
class DeviceAsk:
    """Instances of a device, such as GPUs, that a task needs for itself."""

    name: str = "gpu"  # a type, vendor/type, or vendor/type/model
    count: Amount = 1
    constraints: tuple[Constraint, ...] = ()  # on `${device.*}`
    affinities: tuple[Affinity, ...] = ()  # likewise


@dataclass(frozen=True)
class Update:
    """How a new version rolls out. The default is all at once, with no deployment."""

    max_parallel: Amount = 0
    canary: int = 0  # for a system job, a percentage
    auto_promote: bool = False
    auto_revert: bool = False
    progress_deadline_s: int = 86400  # with 0, the first unhealthy allocation fails it


@dataclass(frozen=True)
class Disconnect:
    """What becomes of an allocation whose node falls silent. By default it is lost at once."""

    lost_after_s: Seconds = 0
    replace: bool = True
    reconcile: Strategy = "best_score"
    stop_on_client_after_s: Seconds = 0  # in place of `lost_after_s`: its client stops it by then


@dataclass(frozen=True)
class Port:
    """A port that a group needs on one of the node's host networks."""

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
    """One process of a group, and the resources that it needs."""

    name: str = "main"
    cpu_mhz: Positive = 100
    cores: Amount = 0  # whole cores, in place of cpu_mhz
    memory_mb: Annotated[int, Between(10)] = 100
    driver: str = "exec"
    constraints: tuple[Constraint, ...] = ()
    config: str = ""  # stands for all that a task restarts for: image, env, templates
    kill_timeout_s: Seconds = 5  # stands for all that changes in place
    lifecycle: Lifecycle = "main"
    memory_max_mb: int = 0  # what it may use at most, or -1 for no limit; only memory_mb must fit
    devices: tuple[DeviceAsk, ...] = ()
    affinities: tuple[Affinity, ...] = ()


@dataclass(frozen=True)
class Group:
    """Tasks that are placed together, as one allocation."""

    name: str
    count: int = 1
    tasks: tuple[Task, ...] = (Task(),)
    disk_mb: Annotated[int, Between(10)] = 100
    ports: tuple[Port, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    reschedule: Reschedule = Reschedule()
    update: Update = Update()
    migrate_parallel: int = 1  # how many of a service's allocations a drain moves at a time
    disconnect: Disconnect = Disconnect()
    sticky: bool = False  # a replacement prefers the node that has its predecessor's disk
    affinities: tuple[Affinity, ...] = ()
    spreads: tuple[Spread, ...] = ()
    volumes: tuple[VolumeAsk, ...] = ()
    max_run_duration_s: Seconds = 0  # after which a client ends batch work, and reports it complete

    def mounts(self, kind: VolumeType) -> list[VolumeAsk]:
        return [ask for ask in self.volumes if ask.type == kind]


@dataclass(frozen=True)
class Periodic:
    """It makes a job launch a child whenever its time comes."""

    prohibit_overlap: bool = False


@dataclass(frozen=True)
class Parameterized:
    """It makes a job launch a child whenever it is dispatched."""


@dataclass(frozen=True)
class JobSpec:
    """A job as it is submitted. Outside the default namespace, its ID is `namespace::id`."""

    id: str
    groups: tuple[Group, ...]
    type: JobType = "service"
    priority: Annotated[int, Between(1, 100)] = 50
    datacenters: tuple[str, ...] = ("dc1",)  # `*` stands for any text
    constraints: tuple[Constraint, ...] = ()
    pool: str = "default"  # "all" is every pool
    affinities: tuple[Affinity, ...] = ()
    spreads: tuple[Spread, ...] = ()
    all_at_once: bool = False  # a plan commits whole or not at all: see reference/commit.py
    _: KW_ONLY  # so that the fields of `Job` keep their positions
    periodic: Periodic | None = None
    parameterized: Parameterized | None = None

    @property
    def is_parent(self) -> bool:
        """Whether it runs nothing itself, and only launches children."""
        return self.periodic is not None or self.parameterized is not None

    @property
    def per_node(self) -> bool:
        """Whether `count` means "on every node" rather than "in all"."""
        return self.type in ("system", "sysbatch")

    def group(self, name: str) -> Group | None:
        for group in self.groups:
            if group.name == name:
                return group
        return None


@dataclass(frozen=True)
class Job(JobSpec):
    """One version of a job, as the scheduler knows it. A commit is one numbered change of the
    cluster, and a purge is a stop that makes the server forget the job."""

    version: int = 0  # the commit that stored it, so never reused, even after a purge
    stopped: bool = False
    created: int = 0  # the commit that stored its first version; a purge starts afresh
    number: int = 0  # of the version as an operator knows it: 0, 1, 2 and so on
    parent: str = ""  # the job that launched it

    @property
    def spec(self) -> JobSpec:
        return JobSpec(**{field.name: getattr(self, field.name) for field in fields(JobSpec)})


def split_id(job_id: str) -> tuple[str, str]:
    """The namespace, and the ID within it."""
    namespace, separator, rest = job_id.partition("::")
    return (namespace, rest) if separator else ("default", job_id)


def join_id(namespace: str, name: str) -> str:
    return name if namespace == "default" and "::" not in name else f"{namespace}::{name}"
