"""Dask's scheduler and its workers' state machines, in this process. See docs/dask.md."""

import asyncio
import logging
from unittest.mock import AsyncMock

from distributed import Scheduler
from distributed import worker_state_machine as worker

import allocheck

logging.getLogger("distributed").setLevel(logging.ERROR)
WHY = {"stimulus_id": "allocheck"}
BLANK = dict(now=0, memory_limit=0, services={}, local_directory="", nanny="", extra={}, metrics={})
EVENTS = {"compute-task": worker.ComputeTaskEvent, "free-keys": worker.FreeKeysEvent}


def without_op(message):
    return {key: value for key, value in message.items() if key != "op"}


class Offline(Scheduler):
    """Never started, so it opens no socket. The adapter carries its messages."""

    def start_http_server(self, *arguments, **options): ...

    def heartbeat_worker(self, address, resources, **metrics):
        self.add_resources(address, resources)

    def coerce_address(self, address, resolve=True):
        return address

    async def handle_worker(self, comm, address): ...


class Dask(allocheck.Adapter):
    def __init__(self):
        loop, self.workers, self.jobs = asyncio.Runner(), {}, {}
        self.run, self.close = loop.run, loop.close
        self.run(self._begin())

    async def _begin(self):
        self.dask = Offline(validate=True, extensions={}, allowed_failures=99)

    def add_node(self, name, cpu, memory, labels):
        resources = {"cpu": cpu, "memory": memory, f"rack={labels.get('rack')}": 10**6}
        given = dict(address=f"tcp://{name}:1", nthreads=100, resources=resources)
        self.workers[name] = worker.WorkerState(**given)
        given |= dict(name=name, server_id=name, status="running", versions={}, **WHY)
        self.run(self.dask.add_worker(AsyncMock(), **given, **BLANK))

    def remove_node(self, name):
        self.run(self.dask.remove_worker(self.workers.pop(name).address, close=False, **WHY))

    def submit(self, job, count, cpu, memory, requires):
        rack = {f"rack={requires['rack']}": 1} if "rack" in requires else {}
        named = {f"tcp://{requires['name']}:1"} if "name" in requires else None
        self.jobs[job] = 0, {"cpu": cpu, "memory": memory, **rack}, named
        self.scale(job, count)

    def scale(self, job, count):
        had, *restrictions = self.jobs[job]
        self.jobs[job] = count, *restrictions
        for index in range(had, count):
            task = self.dask.new_task((job, index), object(), "released")
            task.resource_restrictions, task.worker_restrictions = restrictions
            task.priority = (0, self.dask.transition_counter)
            self.dask.client_desires_keys([task.key], "client")
            self.dask.transitions({task.key: "waiting"}, **WHY)
        if count < had:
            self.dask.client_releases_keys([(job, it) for it in range(count, had)], "client")

    def cancel(self, job):
        self.scale(job, 0)

    def finish(self, job, instance):
        node = next(it[2] for it in self.placements() if it[:2] == (job, instance))
        self._return(self.workers[node], self.workers[node].tasks[job, instance])
        self.dask.client_releases_keys([(job, instance)], "client")

    def _return(self, state, task):
        done = worker.ExecuteSuccessEvent.dummy(task.key, run_id=task.run_id, **WHY)
        for order in state.handle_stimulus(done):
            if isinstance(order, worker.TaskFinishedMsg):
                self.dask.handle_task_finished(worker=state.address, **without_op(order.to_dict()))

    def placements(self):
        for state in self.workers.values():
            mail = self.dask.stream_comms[state.address].buffer
            while mail:
                if event := EVENTS.get((message := mail.pop(0))["op"]):
                    state.handle_stimulus(event(**without_op(message)))
                while cancelled := [it for it in state.executing if it.state == "cancelled"]:
                    self._return(state, cancelled[0])  # Dask cannot stop a thread, so it runs out
        return sorted((*it.key, name) for name, on in self.workers.items() for it in on.executing)
