"""A sound scheduler behind an `Adapter` with every optional method. Tests break it in turn."""

import allocheck


class Plain(allocheck.Adapter):
    def __init__(self):
        self.nodes, self.jobs, self.running, self.done = {}, {}, {}, set()

    def add_node(self, name, cpu, memory, labels):
        self.nodes[name] = {"cpu": cpu, "memory": memory, "labels": labels}

    def remove_node(self, name):
        del self.nodes[name]
        self.running = {key: node for key, node in self.running.items() if node != name}

    def submit(self, job, count, cpu, memory, requires, ports, one_per_node):
        self.jobs[job] = {"name": job, "count": count, "cpu": cpu, "memory": memory}
        self.jobs[job] |= {"requires": requires, "ports": set(ports), "alone": one_per_node}

    def scale(self, job, count):
        self.jobs[job]["count"] = count
        gone = {key for key in (*self.running, *self.done) if key[0] == job and key[1] >= count}
        self.running = {key: node for key, node in self.running.items() if key not in gone}
        self.done -= gone

    def cancel(self, job):
        self.scale(job, 0)

    def finish(self, job, instance):
        del self.running[job, instance]
        if self.job_type == "batch":
            self.done.add((job, instance))

    def beside(self, node):
        return [self.jobs[job] for (job, _), on in self.running.items() if on == node]

    def fits(self, job, node):
        others, host = self.beside(node), self.nodes[node]
        return (
            all(sum(it[key] for it in (job, *others)) <= host[key] for key in ("cpu", "memory"))
            and job["requires"].items() <= host["labels"].items()
            and not any(job["ports"] & it["ports"] for it in others)
            and not (job["alone"] and any(it["name"] == job["name"] for it in others))
        )

    def placements(self):
        for name, job in self.jobs.items():
            for key in ((name, index) for index in range(job["count"])):
                node = next((it for it in self.nodes if self.fits(job, it)), None)
                if node and key not in self.running and key not in self.done:
                    self.running[key] = node
        return [(*key, node) for key, node in self.running.items()]
