"""A real Nomad server as a target."""

import time
from collections.abc import Callable
from contextlib import closing

from allocheck.errors import TargetError
from allocheck.nomad.binaries import Binary
from allocheck.nomad.coverage.tracker import Tracker
from allocheck.nomad.driver.background import is_about_to_act, may_act_late, may_drain_on
from allocheck.nomad.driver.debug_log import without_noise
from allocheck.nomad.driver.explanation import account_of
from allocheck.nomad.driver.incidents import crash_in, out_of_attempts, panic_in
from allocheck.nomad.driver.names import Names
from allocheck.nomad.driver.queries import get
from allocheck.nomad.driver.reader import Reader
from allocheck.nomad.driver.rest import Restless, RestWatcher, Stalled
from allocheck.nomad.driver.sender import Sender
from allocheck.nomad.features import features_of
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.nomad.records.plans import read_planned
from allocheck.nomad.records.settings import SETTINGS_PATH, Settings, with_settings
from allocheck.nomad.server import LOOPBACK, start_server
from allocheck.nomad.wire import Http, Refused, Rpc, Unreachable
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster, Incident, replace
from allocheck.spec.model.events import Configure, Evaluate, Event, NodeUp, SetPreemption, Together
from allocheck.spec.model.releases import release_of
from allocheck.target import Target

# A server keeps every scenario's records, so it is replaced before they slow it down or swell it.
# A scenario's own beginning and end count as two steps.
_STEPS_A_SERVER = 1200
_FEW_NODES = 10  # on which no evaluation takes seconds
_SECOND_LOOK_AFTER_S = 0.03
_WATCHERS_ACT_S = 1.6
_PATIENCE_S = 3  # for something that is expected, since the last thing happened
_LATE_POLL_S = 0.2
_KEYRING_TIMEOUT_S = 20
_ACCOUNT_TIMEOUT_S = 5  # a report can do without the account of a server that hangs


class NomadTarget(Target):
    deterministic = False
    external = True

    def __init__(self, binary: Binary) -> None:
        self._binary, self.features = binary, features_of(binary.version)
        self._driver: _Driver | None = None
        self._debug = False

    def reset(self) -> Cluster:
        if self._driver is None or self._driver.debug != self._debug or not self._driver.clear():
            self.close()
            self._driver = _Driver(self._binary, debug=self._debug)
        return self._driver.cluster

    def apply(self, event: Event) -> Cluster:
        return self._started().apply(event)

    def look_again(self) -> Cluster:
        driver = self._started()
        slow = may_act_late(driver.before) or may_act_late(driver.cluster)
        time.sleep(_WATCHERS_ACT_S if slow or driver.cluster.concurrent else _SECOND_LOOK_AFTER_S)
        return driver.observe(lambda: None)

    @property
    def ports(self) -> tuple[int, int]:
        """Of the present server: for HTTP, and for RPC."""
        return self._started().ports

    @property
    def address(self) -> str:
        """For reading the present server as an operator would."""
        return f"http://{LOOPBACK}:{self.ports[0]}"

    @property
    def namespace(self) -> str:
        """The server's name for the scenario's default namespace."""
        return self._started().namespace

    def coverage(self) -> frozenset[int]:
        """The blocks of the server's code that have run since the last reset."""
        return self._driver.coverage.blocks() if self._driver else frozenset()

    def log(self) -> str:
        return "\n".join(self._driver.log) if self._driver else ""

    def explain(self, wanted: bool) -> None:
        self._debug = wanted

    def account(self) -> tuple[str, ...]:
        driver = self._driver
        return (*driver.coverage.only_in_last_step(), *driver.account()) if driver else ()

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver is not None:
            driver.close()

    def _started(self) -> "_Driver":
        if self._driver is None:
            raise TargetError("the target needs a reset first")
        return self._driver


class _Driver:
    """One server, which plays scenarios one after another, each in a namespace of its own."""

    def __init__(self, binary: Binary, *, debug: bool) -> None:
        self.debug = debug
        self._empty = Cluster(release=release_of(binary.version))
        self._binary = binary
        self._server = start_server(binary, debug=debug)
        self.coverage = Tracker(binary, self._server.pid)
        self._http, self._rpc = Http(self._server.http_port), Rpc(self._server.rpc_port)
        self.ports = self._server.http_port, self._server.rpc_port
        self._scenarios = self._steps = 0
        try:
            self._await_keyring(binary)
            self._begin_scenario()
        except BaseException:
            self.close()
            raise

    def _await_keyring(self, binary: Binary) -> None:
        """From 1.4, allocations are signed, with a key made a moment after the election."""
        deadline = time.monotonic() + _KEYRING_TIMEOUT_S
        while True:
            try:
                self._http.get(SETTINGS_PATH)
                if binary.version < (1, 4, 0) or self._http.get("operator/keyring/keys"):
                    return
            except (Refused, Unreachable):
                pass
            if time.monotonic() > deadline:
                raise TargetError(f"{binary.label} started, but did not become ready")
            time.sleep(0.02)

    def _begin_scenario(self) -> None:
        self._scenarios += 1
        self.namespace = namespace = f"scenario-{self._scenarios}"
        self.before = self.cluster = self._empty
        self._racing = False  # whether the last event makes schedulers race by design
        self.log: list[str] = []
        self._step_began = 0  # as a position in the log
        self._panicked = False  # an evaluation did; the server recovers from that
        self._broken = False  # it crashed, loops or refuses
        self._sender = Sender(self._http, self._rpc, namespace, self._binary.version, self)
        self._reader = Reader(self._http, self._sender.namespaces)
        self._rest = RestWatcher(self._http, self._sender.namespaces, self._has_panicked)
        self.coverage.begin_scenario()

    def flush(self) -> None:
        self._rest.flush(concurrent=self._sender.concurrent)

    def restart(self) -> None:
        self._has_panicked()  # which reads the old log to its end
        self.coverage.blocks()  # and the old counters
        self._http.close()
        self._rpc.close()
        self._server.restart()
        if not self._server.comes_to_lead(self.log):
            raise Unreachable("Nomad did not come back from its restart")
        self.coverage.follow(self._server.pid)
        self._await_keyring(self._binary)
        # Its state is whole once it takes a write, and its watchers run once it evaluates that.
        self.flush()

    def _has_panicked(self) -> bool:
        lines = self._server.new_log_lines()
        if self.debug:
            lines = without_noise(lines)
        self.log += lines
        if lines and not self._panicked:
            alone = not self._sender.concurrent
            self._panicked = panic_in(lines if alone else self.log, alone=alone) is not None
        return self._panicked

    def apply(self, event: Event) -> Cluster:
        before, self._step_began = self.cluster, len(self.log)
        self._steps += 1
        if self.debug:  # only an account tells one step's code from another's
            self.coverage.begin_step()
        self.before = self.cluster = replace(before, incidents=())
        # A node that reconnects is not ready at once, and plans for it are refused meanwhile.
        self._racing = isinstance(event, NodeUp) and before.nodes[event.node].status != "down"
        parts = event.events if isinstance(event, Together) else (event,)
        configures = any(isinstance(it, SetPreemption | Configure) for it in parts)
        send = self._configure if configures else self._send
        return self.observe(lambda: send(before, event))

    def _configure(self, before: Cluster, event: Event) -> None:
        self._sender.send(before, event)
        settings = get(self._http, Settings, SETTINGS_PATH)
        self.before = self.cluster = with_settings(self.cluster, settings)

    def _send(self, before: Cluster, event: Event) -> None:
        try:
            self._sender.send(before, event)
        except Refused as error:
            if not may_act_late(before):
                raise
            # A deadline or a watcher may have taken the event's subject away just now.
            self._read()
            if not why_no_op(self.cluster, event):
                raise
            self._sender.reject(0, error)

    def observe(self, action: Callable[[], None]) -> Cluster:
        """Act, wait for rest, and read. When the server fails, the last cluster stands."""
        if self._broken or self._panicked:
            return self.cluster
        try:
            action()
            incidents = self._read()
        except Restless:
            self._broken = True
            incidents = [Incident("restless", "loop", "they were still coming after half a minute")]
        except Stalled as stalled:
            self._broken = True
            incidents = [Incident("stalled", "pending", f"{stalled} stays pending")]
        except (Refused, Unreachable) as error:
            incidents = [self._cause_of(error)]
        self.cluster = replace(self.cluster, incidents=(*self.cluster.incidents, *incidents))
        return self.cluster

    def _read(self) -> list[Incident]:
        evaluations = self._read_at_rest()
        alone = not self._sender.concurrent
        if self._has_panicked() and (panic := panic_in(self.log, alone=alone)):
            return [panic]
        since = self.before.commits
        failed = [it for it in evaluations if it.modify_index > since and it.status == "failed"]
        if failed and (self._racing or not alone):
            # Losing a race is no fault. The server would try again in a minute; try now, alone.
            since, base = self.cluster.commits, self._sender.namespaces[0]
            for job_id in {it.job(base) for it in failed} & self.cluster.jobs.keys():
                self._sender.send_more(self.cluster, Evaluate(job_id))
                evaluations = self._read_at_rest()
            failed = [it for it in evaluations if it.create_index > since and it.status == "failed"]
        return [out_of_attempts(each, self.log) for each in failed]

    def _read_at_rest(self) -> list[Evaluation]:
        """Gives the evaluations."""
        sender, changed_at = self._sender, time.monotonic()
        is_racing = sender.concurrent or sender.raced
        is_small = len(sender.node_ids) <= _FEW_NODES
        while True:
            evaluations = self._rest.wait(concurrent=is_racing, is_small=is_small)
            if self._has_panicked():
                return evaluations
            earlier = self.cluster
            cluster = self._reader.read(self.before, sender.node_ids, evaluations)
            self.cluster = replace(
                cluster,
                forecast=frozenset(sender.plan.failures),
                planned=read_planned(sender.plan),
                csi_volumes=self._reader.csi_volumes(sender.volume_ids),
                concurrent=is_racing,
                rejected=sender.rejected,
            )
            if not (is_racing or may_act_late(self.before) or may_act_late(cluster)):
                break
            if cluster.commits != earlier.commits:
                changed_at = time.monotonic()
            quiet_s = time.monotonic() - changed_at
            if (quiet_s < _PATIENCE_S and is_about_to_act(self.before, cluster, evaluations)) or (
                quiet_s < _WATCHERS_ACT_S and may_drain_on(self.before, cluster)
            ):
                time.sleep(_LATE_POLL_S)
            elif self._rest.evaluations() == evaluations:  # else it moved during the read
                break
        return evaluations

    def _cause_of(self, error: TargetError) -> Incident:
        """A call failed. That is a finding only if the log shows that Nomad panicked."""
        exit_status = self._server.exit_status(wait_s=5 if isinstance(error, Unreachable) else 0.1)
        self._has_panicked()
        self._broken = True
        if incident := panic_in(self.log) if exit_status is None else crash_in(self.log):
            return incident
        if exit_status is None:
            raise error
        raise TargetError(f"the Nomad server ended with status {exit_status}, and no panic")

    def account(self) -> tuple[str, ...]:
        self._has_panicked()  # which reads the log to its end
        sender = self._sender
        names = Names(sender.namespaces, sender.node_ids, (self.before, self.cluster))
        if self._server.exit_status() is not None:  # its port may be another program's by now
            return account_of(None, names, self.before, self.log[self._step_began :])
        with closing(Http(self._server.http_port, _ACCOUNT_TIMEOUT_S)) as http:
            return account_of(http, names, self.before, self.log[self._step_began :])

    def clear(self) -> bool:
        """Make way for the next scenario. False if that takes a new server."""
        if self._broken or self._steps + 2 * self._scenarios >= _STEPS_A_SERVER:
            return False
        # A collection that has failed is tried again, in whichever scenario runs by then.
        if self._panicked and self._sender.has_collected:
            return False
        try:
            # Purging a job or node that is still being evaluated can crash a server.
            self._sender.purge_jobs()
            self._panicked = False  # with its job gone, the evaluation will not panic again
            self._rest.wait()
            # One that outlived a racing purge would make the next scenario's nodes cause a panic.
            if self._sender.concurrent and self._sender.has_deployments():
                return False
            self._sender.purge_volumes()
            self._sender.purge_nodes()
            self._sender.end_concurrency()
            self._rest.wait()
            if self._has_panicked():
                return False
            self._begin_scenario()
        except (TargetError, Restless, Stalled):
            return False
        return True

    def close(self) -> None:
        self._http.close()
        self._rpc.close()
        self.coverage.close()
        self._server.stop()
