"""A small first-fit scheduler that knows nothing of allocheck. It has one bug: can you see it?"""

from dataclasses import dataclass


@dataclass
class Instance:
    service: str
    index: int
    host: str
    cpu: int
    memory: int


class FirstFit:
    def __init__(self) -> None:
        self.free: dict[str, list[int]] = {}  # by host: cpu and memory
        self.services: dict[str, tuple[int, int, int]] = {}  # by name: count, cpu and memory
        self.running: list[Instance] = []

    def add_host(self, name: str, cpu: int, memory: int) -> None:
        self.free[name] = [cpu, memory]
        self._schedule()

    def set_service(self, name: str, count: int, cpu: int, memory: int) -> None:
        self.services[name] = count, cpu, memory
        for instance in [it for it in self.running if it.service == name and it.index >= count]:
            self._release(instance)
            self.ended(name, instance.index)
        self._schedule()

    def ended(self, service: str, index: int) -> None:
        [instance] = [it for it in self.running if (it.service, it.index) == (service, index)]
        self.running.remove(instance)
        self._release(instance)
        self._schedule()

    def _schedule(self) -> None:
        for name, (count, cpu, memory) in self.services.items():
            placed = {it.index for it in self.running if it.service == name}
            for index in sorted(set(range(count)) - placed):
                for host, free in self.free.items():
                    if cpu <= free[0] and memory <= free[1]:
                        free[0] -= cpu
                        free[1] -= memory
                        self.running.append(Instance(name, index, host, cpu, memory))
                        break

    def _release(self, instance: Instance) -> None:
        self.free[instance.host][0] += instance.cpu
        self.free[instance.host][1] += instance.memory
