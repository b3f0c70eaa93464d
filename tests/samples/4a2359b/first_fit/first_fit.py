"""A small first-fit scheduler that knows nothing of allocheck. It has one bug: can you see it?"""

from dataclasses import dataclass


@dataclass
class Instance:
    service: str
    index: int
    host: str
    cpu: int
    memory: int
    state: str = "running"  # then perhaps "stopping", and in the end "ended"


class FirstFit:
    def __init__(self) -> None:
        self.free: dict[str, list[int]] = {}  # by host: cpu and memory
        self.services: dict[str, tuple[int, int, int]] = {}  # by name: count, cpu and memory
        self.instances: list[Instance] = []

    def add_host(self, name: str, cpu: int, memory: int) -> None:
        self.free[name] = [cpu, memory]

    def set_service(self, name: str, count: int, cpu: int, memory: int) -> None:
        self.services[name] = count, cpu, memory
        for instance in self.running(name):
            if instance.index >= count:
                instance.state = "stopping"
                self._release(instance)

    def ended(self, instance: Instance) -> None:
        instance.state = "ended"
        self._release(instance)

    def running(self, service: str) -> list[Instance]:
        return [it for it in self.instances if it.service == service and it.state == "running"]

    def schedule(self) -> None:
        for name, (count, cpu, memory) in self.services.items():
            for index in sorted(set(range(count)) - {it.index for it in self.running(name)}):
                for host, free in self.free.items():
                    if cpu <= free[0] and memory <= free[1]:
                        free[0] -= cpu
                        free[1] -= memory
                        self.instances.append(Instance(name, index, host, cpu, memory))
                        break

    def _release(self, instance: Instance) -> None:
        self.free[instance.host][0] += instance.cpu
        self.free[instance.host][1] += instance.memory
