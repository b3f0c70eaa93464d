"""Narrow harnesses for Atheris. Each stresses one routine, such as comparing versions, with edge
cases that the generator's scenarios seldom reach.

Each gives a scenario for the ordinary judge, so what it finds is an ordinary finding.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from allocheck.errors import InputError
from allocheck.files import decode_text
from allocheck.fuzz.generator.source import Source
from allocheck.impl.predicates import compile_constraint
from allocheck.spec.allocation.feasibility import resolve
from allocheck.spec.allocation.operators import holds
from allocheck.spec.model import (
    Constraint,
    DelayFunction,
    Group,
    HostNetwork,
    JobSpec,
    Lifecycle,
    Node,
    NodeSpec,
    Operator,
    Port,
    Reschedule,
    Reserved,
    Resource,
    Task,
)
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from allocheck.triage.scenario_file import parse_scenario

_OPERATORS = [each for each in get_args(Operator) if not each.startswith("distinct_")]
_FRAGMENTS = (
    "1", "2", "0", "10", "9", ".", "-", "+", ",", " ", "a", "b", "e", "0x", "p", "_", "inf", "nan",
    "infinity", "N", "E", "^", "$", "\\d", "*", "|", "\u0663", "\n", "e999", "9223372036854775807",
    "9223372036854775808",
)  # fmt: skip
_NUMBERS = (
    "1", "2", "9", "10", "010", "1.0", "1.5", ".5", "1e1", "1E1", "1e999", "1_0", "0x10", "0x1p3",
    "0X1P3", "0x1p9999", "inf", "Infinity", "nan", "NaN", "\u0663", "", "9223372036854775806",
    "9223372036854775807", "9223372036854775808", "9223372036854775809",
)  # fmt: skip
_SIDES = (
    "${meta.key}", "${meta.key}", "${attr.key}", "${meta.none}", "${attr.driver.exec}",
    "${attr.driver.java}", "${node.class}", "${node.datacenter}", "${node.pool}",
    "${node.unique.name}", "${node.unique.id}",
)  # fmt: skip
_ODD_SIDES = ("${node.region}", "${meta.key", "default", "n1", "dc1")
_RESOURCES: tuple[Resource, ...] = ("memory", "cpu")


def operators(source: Source) -> Iterator[ev.Event]:
    """Constraint operators, on odd text and on numbers in odd spellings."""

    def text() -> str:
        return "".join(source.pick(_FRAGMENTS) for _ in range(source.pick((1, 1, 2, 2, 3, 4, 0))))

    def number() -> str:
        return source.pick(("", "", "", "-", "+", " ")) + source.pick(_NUMBERS)

    for _ in range(20):
        operator = source.pick(_OPERATORS)
        draw = number if operator[0] in "<>" and not source.one_in(4) else text
        value = draw()
        right = source.pick((draw(), draw(), value, source.pick(_SIDES + _ODD_SIDES)))
        right = "" if operator in ("is_set", "is_not_set") else right
        if shown := _if_they_differ(value, Constraint(source.pick(_SIDES), operator, right)):
            return shown
    return iter(())


def versions(source: Source) -> Iterator[ev.Event]:
    """Version constraints, with prereleases and build metadata."""
    pick = source.pick

    def prerelease() -> str:
        words = ("a", "b", "1", "10", "2", "a-b", "~")
        return ".".join(pick(words) for _ in range(pick((1, 1, 2, 3))))

    def version() -> str:
        numbers = ".".join(pick(("1", "1", "2", "0", "0", "10")) for _ in range(pick((3, 2, 1, 4))))
        parts = prerelease()
        text = pick(("", "", "v")) + numbers + pick(("", "", f"-{parts}", f"-{parts}", parts))
        return text + (pick(("+x.1", "+", "+a+b", *_FRAGMENTS)) if source.one_in(6) else "")

    for _ in range(20):
        value = version()
        release = value.partition("-")[0]  # equal numbers are where prereleases are compared
        bounds = (version(), value, release, f"{release}-{prerelease()}", f"{value}.{prerelease()}")
        signs = ("", "=", "!=", "<", "<=", ">", ">=", "~>", "~>")
        clauses = [pick(signs) + pick(("", " ")) + pick(bounds) for _ in range(pick((1, 1, 2)))]
        operator: Operator = "semver" if source.one_in(2) else "version"
        if shown := _if_they_differ(value, Constraint("${meta.key}", operator, " ,".join(clauses))):
            return shown
    return iter(())


def _if_they_differ(value: str, constraint: Constraint) -> Iterator[ev.Event] | None:
    """A scenario that shows it, if the spec and the implementation differ on this constraint.
    They are compared directly, which is far faster than playing one."""
    spec = NodeSpec("n1", node_class=value, attributes={"key": value}, meta={"key": value})
    node, job = Node(**vars(spec)), JobSpec("web", (Group("app"),), constraints=(constraint,))
    sides = resolve(constraint.attribute, node), resolve(constraint.value, node)
    with suppress(Exception):  # the scenario will show a crash as one
        if holds(constraint.operator, *sides) == compile_constraint(constraint)(node):
            return None
    return None if event_problem(ev.RunJob(job)) else iter((ev.AddNode(spec), ev.RunJob(job)))


def assignment(source: Source) -> Iterator[ev.Event]:
    """Ports and cores of one node, taken and given back."""
    yield ev.Vary(source.pick((0, 1, 0, 2)))
    yield ev.AddNode(_odd_node(source))
    for number in range(8):
        yield ev.RunJob(JobSpec(f"j{number}", (_odd_group(source, most_memory_mb=10),)))
        other = f"j{source.below(number + 1)}"
        changes: tuple[ev.Event, ...] = (
            ev.Report((f"{other}.app[0]",), "complete"),
            ev.UpdateTask(other, "app", "t0", config=f"v{number}"),
            ev.UpdateTask(other, "app", "t0", kill_timeout_s=6 + number),
            ev.ConfirmStop(),
        )
        yield source.pick(changes)


def victims(source: Source) -> Iterator[ev.Event]:
    """One node, and jobs whose priorities lie on both sides of the gap."""
    yield ev.Vary(source.pick((0, 1, 0, 2)))
    yield ev.AddNode(_odd_node(source))
    yield ev.SetPreemption(("service",))
    for number in range(8):
        priority = 1 + 10 * source.below(number + 1) + source.below(2)
        group = _odd_group(source, most_memory_mb=500)
        yield ev.RunJob(JobSpec(f"j{number}", (group,), priority=priority))
        if source.one_in(3):
            yield ev.ConfirmStop()


def ledger(source: Source) -> Iterator[ev.Event]:
    """Tiny numbers, so that every boundary is met."""
    below, pick = source.below, source.pick
    ratio = 1 + below(3), 1 + below(3)
    yield ev.AddNode(NodeSpec("n1", cores=(0,), core_mhz=20, memory_mb=20, overcommit=ratio))
    for _ in range(24):
        name, size = pick("abc"), below(12)
        flags = {"running": source.one_in(3), "trial": source.one_in(6)}
        request = ev.Request("n1", name, below(25), 1 + below(4), below(16), source.one_in(6))
        add = ev.AddWorkload("n1", name, size, size + below(16), 0, pick(_RESOURCES), **flags)
        choices: tuple[tuple[ev.Event, int], ...] = (
            (add, 4),
            (request, 8),
            (ev.StartMigration("n1", name), 1),
            (ev.RemoveWorkload("n1", name), 1),
            (ev.RunJob(JobSpec(name, (Group("app", 1, (Task("t", 3, 0, 10),)),))), 1),
            (ev.UpdateTask(name, "app", "t", kill_timeout_s=1 + below(9)), 1),
        )
        yield source.weighted(choices)


def backoff(source: Source) -> Iterator[ev.Event]:
    """One allocation that fails again and again, under a policy of a few seconds."""
    pick, attempts = source.pick, source.below(4)
    policy = Reschedule(
        attempts,
        not attempts,
        interval_s=pick((40, 60, 80)),
        delay_s=5,
        delay_function=pick(get_args(DelayFunction)),
        max_delay_s=pick((10, 20, 40, 160)),
    )
    yield ev.AddNode(NodeSpec("n1"))
    yield ev.RunJob(JobSpec("web", (Group("app", reschedule=policy),)))
    for _ in range(12):
        yield ev.Report(("web.app[0]",), "failed", pick((0, 0, 5, 200)))
        yield ev.Evaluate("web", True) if source.one_in(3) else ev.Wait(5 * source.below(12))


def _odd_node(source: Source) -> NodeSpec:
    cores, ports = source.some(range(9)), range(100, 107)
    address = source.pick(("127.0.0.2", HostNetwork.address))
    return NodeSpec(
        "n1",
        cores=cores,
        reserved=Reserved(cores=cores[: source.below(2)], ports=(source.pick(ports),)),
        dynamic_ports=(102, 102 + source.below(4)),
        networks=(HostNetwork(), HostNetwork("private", address, (source.pick(ports),))),
    )


def _odd_group(source: Source, most_memory_mb: int) -> Group:
    pick = source.pick
    tasks = tuple(
        Task(
            f"t{number}",
            cores=pick((0, 0, 1, 2)),
            memory_mb=max(10, most_memory_mb // pick((1, 2, 3, 5))),
            lifecycle=pick(get_args(Lifecycle)),
        )
        for number in range(pick((1, 1, 2, 3)))
    )
    ports = {}
    for number in range(source.below(3)):
        static, network = pick((0, 0, 0, *range(100, 107))), pick(("default", "private"))
        shared = bool(static) and source.one_in(3)
        ports[static or -number, network] = Port(f"p{number}", static, network, shared)
    return Group("app", pick((1, 1, 2)), tasks, ports=tuple(ports.values()))


def reader(data: bytes) -> tuple[ev.Event, ...]:
    """Any bytes must give a scenario or an `InputError`. Any other exception is a bug of ours."""
    try:
        return parse_scenario(decode_text(data, "fuzzed"), "fuzzed")
    except InputError:
        return ()


# A stored input names its harness by its place here.
HARNESSES = (operators, versions, assignment, victims, ledger, backoff)
