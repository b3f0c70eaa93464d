"""A sound scheduler of the kind that a user would write, on the public API of the first release.

Each of its decisions is a small method, so that a test can break one.
"""

from dataclasses import replace

from allocheck.model import (
    Alloc,
    Cluster,
    Grant,
    Job,
    Node,
    Target,
    TaskGrant,
    events,
    reported,
    submitted,
)


class Simple(Target):
    features = frozenset({"scaling", "updates", "stopping", "node-down", "eligibility", "failures"})

    def reset(self):
        self.nodes, self.jobs, self.allocs = {}, {}, {}
        self.preemption, self.commits, self.blocked = frozenset(), 0, set()
        return Cluster()

    def apply(self, event):
        self.commits += 1
        self.take(event)
        self.blocked = set()
        for job_id in self.ended_jobs():
            for alloc in self.live(job_id):
                self.stop(alloc)
        self.lose_what_is_down()
        for job in sorted(self.jobs.values(), key=lambda it: -it.priority):
            self.commits += 1
            if not job.stopped:
                self.schedule(job)
        return self.cluster()

    def cluster(self):
        return Cluster(
            self.nodes,
            self.jobs,
            self.allocs,
            preemption=self.preemption,
            blocked=frozenset(self.blocked),
            commits=self.commits,
        )

    def take(self, event):
        match event:
            case events.AddNode(node):
                self.nodes[node.name] = Node(**vars(node))
            case events.NodeDown(name) | events.NodeUp(name):
                status = "ready" if isinstance(event, events.NodeUp) else "down"
                self.nodes[name] = replace(self.nodes[name], status=status)
            case events.SetEligible(name, eligible):
                self.nodes[name] = replace(self.nodes[name], eligible=eligible)
            case events.SetPreemption(types):
                self.preemption = frozenset(types)
            case events.StopJob(job_id, purge=True):
                del self.jobs[job_id]
            case events.StopJob(job_id):
                self.jobs[job_id] = replace(self.jobs[job_id], stopped=True)
            case events.Report() | events.ConfirmStop():
                for alloc in reported(self.cluster(), event):
                    self.change(alloc, client=getattr(event, "status", "complete"))
            case _:
                self.store(submitted(self.cluster(), event))

    def store(self, spec):
        self.jobs[spec.id] = Job(**vars(spec), version=self.commits)

    def change(self, alloc, **changes):
        self.allocs[alloc.id] = replace(self.allocs[alloc.id], **changes)

    def stop(self, alloc, desired="stop"):
        self.change(alloc, desired=desired, stopped_in=self.commits)

    def live(self, job_id):
        return [it for it in self.allocs.values() if it.live and it.job.id == job_id]

    def ended_jobs(self):
        known = {it.job.id for it in self.allocs.values()}
        return sorted(it for it in known if it not in self.jobs or self.jobs[it].stopped)

    def lose_what_is_down(self):
        for alloc in list(self.allocs.values()):
            if alloc.holds and self.nodes[alloc.node].status == "down":
                if alloc.live:
                    self.stop(alloc)
                self.change(alloc, client="lost")

    def members(self, job):
        """A failed one keeps its place: no job here has a reschedule policy."""
        own = (it for it in self.allocs.values() if it.job.id == job.id and it.desired == "run")
        return [it for it in own if it.client != "complete"]

    def count(self, group):
        return group.count

    def schedule(self, job):
        [group] = job.groups
        members = sorted(self.members(job), key=lambda it: (it.client == "failed", it.index))
        for alloc in members[self.count(group) :]:
            self.stop(alloc)
        members = members[: self.count(group)]
        for alloc in (it for it in members if it.job.version != job.version):
            if self.needs_restart(alloc, group):
                self.place(job, alloc.index, alloc)
            elif alloc.live:
                self.change(alloc, job=job)
        free = [it for it in range(self.count(group)) if all(it != each.index for each in members)]
        for index in free[: self.count(group) - len(members)]:
            self.place(job, index, None)

    def needs_restart(self, alloc, group):
        old, new = (replace(it.tasks[0], kill_timeout_s=0) for it in (alloc.ask, group))
        return old != new or alloc.ask.disk_mb != group.disk_mb

    def takes_work(self, node):
        return node.status == "ready" and node.eligible

    def holders(self, node):
        return [it for it in self.allocs.values() if it.node == node.name and it.holds]

    def fits(self, node, group, holders):
        asks = [group, *(it.ask for it in holders)]
        return (
            sum(it.tasks[0].cpu_mhz for it in asks) <= len(node.cores) * node.core_mhz
            and sum(it.tasks[0].memory_mb for it in asks) <= node.memory_mb
            and sum(it.disk_mb for it in asks) <= node.disk_mb
        )

    def place(self, job, index, previous):
        [group] = job.groups
        nodes = [it for it in self.nodes.values() if self.takes_work(it)]
        held = {it.name: [a for a in self.holders(it) if a != previous] for it in nodes}
        node, victims = self.choose(job, nodes, held)
        if node is None:
            self.blocked.add(job.id)
            return
        for victim in (it for it in victims if it.live):
            self.stop(victim, "evict")
        if previous:
            self.stop(previous)
        [task] = group.tasks
        alloc = Alloc(
            str(len(self.allocs)),
            job,
            group.name,
            index,
            node.name,
            Grant((TaskGrant(task.name, task.cpu_mhz, task.memory_mb),), group.disk_mb),
            placed_in=self.commits,
            previous=previous and previous.id,
            victims=tuple(it.id for it in victims),
        )
        self.allocs[alloc.id] = alloc

    def choose(self, job, nodes, held):
        roomy = (it for it in nodes if self.fits(it, job.groups[0], held[it.name]))
        return next(roomy, None), []


class Preempting(Simple):
    """It takes victims from the lowest priority up, and does not go back to spare any."""

    features = Simple.features | {"preemption"}

    def choose(self, job, nodes, held):
        node, victims = super().choose(job, nodes, held)
        for other in nodes if node is None and job.type in self.preemption else ():
            if victims := self.victims(job, other, held[other.name]):
                return other, victims
        return node, []

    def candidates(self, job, holders):
        others = (it for it in holders if it.job.id != job.id)
        outranked = (it for it in others if it.job.priority <= job.priority - 10)
        return sorted(outranked, key=lambda it: it.job.priority)

    def victims(self, job, node, holders):
        victims = []
        for candidate in self.candidates(job, holders):
            victims.append(candidate)
            if self.fits(node, job.groups[0], [it for it in holders if it not in victims]):
                return victims
        return []
