"""Making one scenario's calls on a server, and removing what they made afterwards."""

import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import takewhile
from typing import Any, Protocol, assert_never

from allocheck.errors import InputError
from allocheck.nomad import calls
from allocheck.nomad.binaries import Version
from allocheck.nomad.driver.aliases import Aliases
from allocheck.nomad.driver.clients import Clients
from allocheck.nomad.driver.passed_on import answering
from allocheck.nomad.driver.queries import SOURCE, listed
from allocheck.nomad.records.base import Stored, namespace_of
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.records.plans import Plan
from allocheck.nomad.records.settings import SETTINGS_PATH, settings_payload
from allocheck.nomad.server import cores
from allocheck.nomad.wire import Http, Json, Refused, Rpc, segment
from allocheck.spec.history.versions import enforced_index
from allocheck.spec.intake import recorded, why_no_op
from allocheck.spec.model import Alloc, Cluster, Rejection, split_id
from allocheck.spec.model import events as ev

_NO_PLAN = Plan({}, [], {}, [])
_LONGEST_WAIT_S = 120
_MOST_SCHEDULERS = 4
_SCHEDULER_KINDS = ("service", "batch", "system", "sysbatch", "_core")
_LONGEST_GAP_S, _REPORT_BATCH_S = 0.002, 0.05
_LOOKS_FOR_A_CHILD, _LOOK_AGAIN_S = 6, 0.25  # after a launch was due
# A scheduler that is told to end may still take one evaluation from a poll of up to 500 ms.
_SCHEDULERS_END_S = 0.6


class Server(Protocol):
    """What only the owner of the server can do."""

    def flush(self) -> None: ...

    def restart(self) -> None: ...


class Sender:
    def __init__(self, http: Http, rpc: Rpc, base: str, version: Version, server: Server) -> None:
        """`base` is the scenario's own namespace, which is made here."""
        self._server, self._aliases = server, Aliases()
        http.aliases = self._aliases
        self._http, self._rpc, self._base, self._version = http, rpc, base, version
        self.node_ids: dict[str, str] = {}  # by name
        self.namespaces = [base]
        self.volume_ids: list[str] = []  # of CSI volumes
        self.has_collected = False  # garbage
        self.concurrent = False  # whether the server has several schedulers
        # Of the last event: the answer to a dry run, what the server refused, and whether it split
        # the clients' reports into several commits.
        self.plan = _NO_PLAN
        self.rejected: tuple[Rejection, ...] = ()
        self.raced = False
        self._launched_at_s = 0
        self._clients = Clients(rpc.port)
        http.call("POST", "namespace", {"Name": base})
        http.call("POST", SETTINGS_PATH, settings_payload(Cluster()))

    def send(self, cluster: Cluster, event: ev.Event) -> None:
        self.plan, self.rejected, self.raced = _NO_PLAN, (), False
        try:
            self.send_more(cluster, event)
        except Refused as error:
            if enforced_index(cluster, event) is None:
                raise
            self.reject(0, error)

    def send_more(self, cluster: Cluster, event: ev.Event, start: Cluster | None = None) -> None:
        """As part of the last event, which began on `start`."""
        wanted = calls.calls_for(cluster, event, self._base, self._version, start)
        self._note(event, [self._make(cluster, call) for call in wanted])

    def _note(self, event: ev.Event, answers: list[Any]) -> None:
        if isinstance(event, ev.AddNode):
            self.node_ids[event.node.name] = calls.node_id(self._base, event.node.name)
        elif isinstance(event, ev.DryRun):
            self.plan = parse(Plan, answers[-1], SOURCE)
        elif isinstance(event, ev.RegisterVolume):
            self.volume_ids.append(event.volume.id)
        elif isinstance(event, ev.RunJob):
            namespace = namespace_of(event.job.id, self._base)
            if namespace not in self.namespaces:
                self.namespaces.append(namespace)

    def reject(self, position: int, error: Refused) -> None:
        self.rejected += (Rejection(position, f"{error}".partition(": ")[2]),)

    def _make(self, cluster: Cluster, call: calls.Call) -> Any:
        """Gives the answer to an HTTP request."""
        match call:
            case calls.HttpCall():
                return self._http.call(call.method, call.path, call.body)
            case calls.CallById():
                return self._make(cluster, call.request(call.id))
            case calls.RpcCall():
                self._rpc.call(call.method, call.token, self._aliases.in_node(call.arguments))
            case calls.ClientReport():
                self._report(call.allocs, call.status, call.ago_s, call.healthy)
            case calls.Reconnect():
                self._report([it for it in cluster.allocs_on(call.node) if it.holds])
            case calls.Sleep():
                _wait(call.seconds)
            case calls.Burst():
                self._send_burst(cluster, call.events)
            case calls.Enforced():
                return self._make(cluster, call.request(call.index))
            case calls.RegisterHostVolume():
                request = partial(self._make, cluster, call.request)
                answer = answering(self._rpc.port, call.greeting, request)
                self._aliases.volumes[call.alias] = answer["Volume"]["ID"]
            case calls.Claim():
                with suppress(Refused), closing(Rpc(self._rpc.port)) as rpc:
                    terms = call.arguments | {"AllocationID": call.alloc.id}
                    rpc.call("CSIVolume.Claim", call.token, terms)
            case calls.Spawn():
                self._spawn(cluster, call)
            case calls.Flush():
                self.has_collected = True
                self._server.flush()
            case calls.Restart():
                self._server.restart()
                if self.concurrent:
                    self._set_schedulers(min(_MOST_SCHEDULERS, cores()))
            case _:
                assert_never(call)
        return None

    def _send_burst(self, cluster: Cluster, events: Sequence[ev.Event]) -> None:
        if not self.concurrent:
            self.concurrent = True
            self._set_schedulers(min(_MOST_SCHEDULERS, cores()))  # it allows one a core
        start, waiting = cluster, list(enumerate(events))
        while waiting:
            turn = _rivals(start, cluster, waiting) or waiting[:1]
            del waiting[: len(turn)]
            if why_no_op(cluster, turn[0][1]):  # since one before it was refused
                continue
            send = self._send_at_once if len(turn) > 1 else self._send_alone
            if waiting and _may_overlap(cluster, turn[0][1], waiting[0][1]):
                turn, send = [*turn, waiting.pop(0)], self._send_overlapping
            errors = send(start, cluster, [event for _, event in turn])
            for (position, event), error in zip(turn, errors, strict=True):
                if error:  # which the intake rules judge
                    self.reject(position, error)
                else:
                    cluster = recorded(cluster, event)
            # Each event lands at another point of the work that the last one caused.
            time.sleep(random.uniform(0, _LONGEST_GAP_S))

    def _send_alone(
        self, start: Cluster, cluster: Cluster, events: list[ev.Event]
    ) -> list[Refused | None]:
        return [_refusal(partial(self.send_more, cluster, it, start)) for it in events]

    def _send_overlapping(
        self, start: Cluster, cluster: Cluster, events: list[ev.Event]
    ) -> list[Refused | None]:
        """A server holds a report back for a batch, by when any evaluation is long over. So the
        report goes early, and is committed while the event before it is being evaluated."""
        first, report = (partial(self.send_more, cluster, it, start) for it in events)
        with ThreadPoolExecutor(1) as thread:
            reporting = thread.submit(_refusal, report)
            time.sleep(_REPORT_BATCH_S * random.uniform(0.85, 1))
            return [_refusal(first), reporting.result()]

    def _send_at_once(
        self, start: Cluster, cluster: Cluster, events: list[ev.Event]
    ) -> list[Refused | None]:
        """Each on a connection of its own, so that they race within the server."""

        def write(event: ev.Event) -> None:
            *opening, last = calls.calls_for(cluster, event, self._base, self._version, start)
            assert isinstance(last, calls.Enforced)
            with closing(Http(self._http.port)) as http:
                for call in (*opening, last.request(last.index)):
                    if isinstance(call, calls.HttpCall):  # a refused claim can wait
                        http.call(call.method, call.path, call.body)

        with ThreadPoolExecutor(len(events)) as threads:
            return list(threads.map(_refusal, [partial(write, it) for it in events]))

    def _spawn(self, cluster: Cluster, call: calls.Spawn) -> None:
        # A periodic child is named after the second, and would overwrite one of the same second.
        time.sleep(max(0, self._launched_at_s + 1 - time.time()))
        due_s = int(time.time()) + 2
        schedule = time.strftime("%S %M %H %d %m * %Y", time.gmtime(due_s))
        self._make(cluster, call.request(schedule))
        time.sleep(max(0, due_s - time.time()) * call.is_timed)
        namespace, name = namespace_of(call.child, self._base), split_id(call.child)[1]
        for _ in range(_LOOKS_FOR_A_CHILD if call.is_timed else 1):
            time.sleep(_LOOK_AGAIN_S * call.is_timed)
            if self._aliases.adopt(
                self._http.fetch("GET", "jobs", namespace=namespace), namespace, name
            ):
                break
        self._launched_at_s = int(time.time()) * ("/periodic-" in name)

    def _set_schedulers(self, count: int) -> None:
        body = {"num_schedulers": count, "enabled_schedulers": _SCHEDULER_KINDS}
        self._http.call("PUT", "agent/schedulers/config", body)

    def _report(
        self, allocs: Sequence[Alloc], status: str = "", ago_s: int = 0, healthy: bool | None = None
    ) -> None:
        """With no status, each is as its client left it."""
        by_secret: dict[str, list[Json]] = {}
        for alloc in allocs:
            said = status or alloc.client.replace("unknown", "running")
            update = self._clients.update(alloc, said, ago_s, healthy)
            # A verdict is repeated in each later report, unless an update may just have voided it.
            if not (update["DeploymentStatus"] or alloc.healthy is None or self.concurrent):
                update["DeploymentStatus"] = {"Healthy": alloc.healthy}
            own = by_secret.setdefault(calls.node_secret(self._base, alloc.node), [])
            own.append(update | {"NodeID": self.node_ids[alloc.node]})
        self.raced |= self._clients.report(by_secret) > 1

    def purge_jobs(self) -> None:
        for job in listed(self._http, Stored, "jobs", self.namespaces):
            self._http.call("DELETE", f"job/{segment(job.id)}?namespace={job.namespace}&purge=true")

    def purge_volumes(self) -> None:
        """A plugin lasts for as long as it has one, and would be there for the next scenario."""
        for key in self.volume_ids:
            self._http.call("DELETE", calls.volume_path(key, self._base), force="true")

    def has_deployments(self) -> bool:
        return bool(listed(self._http, Stored, "deployments", self.namespaces))

    def purge_nodes(self) -> None:
        for identity in self.node_ids.values():
            with suppress(Refused):  # it has been collected
                self._http.call("POST", f"node/{identity}/purge")

    def end_concurrency(self) -> None:
        if self.concurrent:
            self._set_schedulers(1)
            time.sleep(_SCHEDULERS_END_S)


def _wait(seconds: int) -> None:
    if seconds > _LONGEST_WAIT_S:
        raise InputError(
            f"wait: real Nomad runs on the wall clock, so at most {_LONGEST_WAIT_S} seconds; "
            "to skip a reschedule delay, give the report an `ago_s`"
        )
    time.sleep(seconds)


def _refusal(action: Callable[[], None]) -> Refused | None:
    try:
        action()
    except Refused as error:
        return error
    return None


def _may_overlap(cluster: Cluster, first: ev.Event, second: ev.Event) -> bool:
    """Whether the second is a report, and the two come to the same in either order."""
    is_plain = isinstance(first, ev.AddNode) or first == ev.Evaluate(getattr(first, "job", ""))
    return is_plain and isinstance(second, ev.ClientEvent) and not why_no_op(cluster, second)


def _rivals(
    start: Cluster, cluster: Cluster, waiting: list[tuple[int, ev.Event]]
) -> list[tuple[int, ev.Event]]:
    """The next events, while each enforces an index and would change a job that is there. Of two
    such writes to one job, only one may succeed, whichever the server takes first."""

    def is_rival(event: ev.Event) -> bool:
        if not isinstance(event, ev.RunJob | ev.Scale) or not enforced_index(start, event):
            return False
        return not why_no_op(cluster, event) and recorded(cluster, event).jobs != cluster.jobs

    return list(takewhile(lambda it: is_rival(it[1]), waiting))
