"""A scenario's stable names for what a server knows by generated ID."""

import re
from collections.abc import Iterable, Mapping, Sequence

from allocheck.nomad.records.base import job_id_in
from allocheck.spec.model import Cluster

_UUID = re.compile(
    # A name says what it is, so the words that introduce an ID go with it.
    r'(?:alloc ID |evaluation (?="))?("?)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\1'
)


class Names:
    def __init__(
        self, namespaces: Sequence[str], node_ids: Mapping[str, str], clusters: Iterable[Cluster]
    ) -> None:
        """The clusters name what a server that has crashed can no longer be asked about."""
        self.namespaces = namespaces
        self._names = {node_id: name for name, node_id in node_ids.items()}
        self._evaluations = self._unknown = 0
        for cluster in clusters:
            for it in cluster.allocs.values():
                self.learn_alloc(it.id, it.name, it.canary, it.node)
            for deployment in cluster.deployments.values():
                self.learn_deployment(deployment.id, deployment.job)

    def job(self, namespace: str, job_id: str) -> str:
        return job_id_in(namespace, job_id, self.namespaces[0])

    def learn_alloc(self, key: str, name: str, canary: bool, node: str) -> None:
        self._names.setdefault(key, f"{name}{':canary' * canary}@{node}")

    def learn_deployment(self, key: str, job_id: str) -> None:
        if key not in self._names:
            earlier = sum(it.endswith(f" of {job_id}") for it in self._names.values())
            self._names[key] = f"deployment {earlier + 1} of {job_id}"

    def evaluation(self, key: str) -> str:
        """They have no names, so they are numbered as they are met."""
        if key not in self._names:
            self._evaluations += 1
            self._names[key] = f"evaluation {self._evaluations}"
        return self._names[key]

    def within(self, text: str) -> str:
        """No ID is let through, since a node's secret looks like one."""
        return _UUID.sub(lambda it: self._name(it[2]), text)

    def _name(self, key: str) -> str:
        if key not in self._names:
            self._unknown += 1
            self._names[key] = f"<ID {self._unknown}>"
        return self._names[key]
