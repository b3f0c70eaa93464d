"""FirstFit as a target:  allocheck fuzz --target adapter:Adapter"""

from first_fit import FirstFit, Instance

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


class Adapter(Target):
    # Every target gets nodes, service jobs of one task, and reports from clients.
    features = frozenset({"scaling"})
    scheduler_class = FirstFit

    def reset(self) -> Cluster:
        self.scheduler = self.scheduler_class()
        self.nodes: dict[str, Node] = {}
        self.jobs: dict[str, Job] = {}
        self.stopped: set[int] = set()
        self.cluster = Cluster()
        return self.cluster

    def apply(self, event: events.Event) -> Cluster:
        scheduler = self.scheduler
        match event:
            case events.AddNode(node):
                self.nodes[node.name] = Node(**vars(node))
                scheduler.add_host(node.name, len(node.cores) * node.core_mhz, node.memory_mb)
            case events.RunJob() | events.Scale():
                job = Job(**vars(submitted(self.cluster, event)))
                self.jobs[job.id] = job
                [group], [task] = job.groups, job.groups[0].tasks
                scheduler.set_service(job.id, group.count, task.cpu_mhz, task.memory_mb)
            case events.Report(status="complete") | events.ConfirmStop():
                for alloc in reported(self.cluster, event):
                    scheduler.ended(scheduler.instances[int(alloc.id)])
        scheduler.schedule()
        allocs = [self._alloc(*each) for each in enumerate(scheduler.instances)]
        short = [it for it in self.jobs if len(scheduler.running(it)) < scheduler.services[it][0]]
        self.cluster = Cluster(
            dict(self.nodes),
            dict(self.jobs),
            {alloc.id: alloc for alloc in allocs},
            blocked=frozenset(short),  # it tries again after every event
        )
        return self.cluster

    def _alloc(self, number: int, instance: Instance) -> Alloc:
        job = self.jobs[instance.service]
        [group], [task] = job.groups, job.groups[0].tasks
        if instance.state == "stopping":
            self.stopped.add(number)
        return Alloc(
            str(number),
            job,
            group.name,
            instance.index,
            instance.host,
            Grant((TaskGrant(task.name, instance.cpu, instance.memory),), group.disk_mb),
            desired="stop" if number in self.stopped else "run",
            client="complete" if instance.state == "ended" else "running",
        )
