"""FirstFit as a target:  allocheck fuzz --target adapter:Adapter"""

from first_fit import FirstFit

import allocheck


class Adapter(allocheck.Adapter):
    job_type = "service"  # it replaces an instance that ends

    def __init__(self):
        self.scheduler = FirstFit()

    def add_node(self, name, cpu, memory):
        self.scheduler.add_host(name, cpu, memory)

    def submit(self, job, count, cpu, memory):
        self.scheduler.set_service(job, count, cpu, memory)

    def scale(self, job, count):
        self.scheduler.set_service(job, count, *self.scheduler.services[job][1:])

    def finish(self, job, instance):
        self.scheduler.ended(job, instance)

    def placements(self):
        return [(it.service, it.index, it.host) for it in self.scheduler.running]
