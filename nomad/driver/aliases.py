"""Stable names in place of what a server generates: the IDs of children and of dynamic volumes.

They are swapped in what is sent and received, so that nothing else need know the generated ones.
"""

import re

from allocheck.nomad.wire import Json, segment

_GENERATED = re.compile(rb"/(?:dispatch|periodic)-[0-9]{10}(?:-[0-9a-f]{8})?")


class Aliases:
    def __init__(self) -> None:
        self._suffixes: dict[bytes, bytes] = {}  # a child's stable one, by its generated one
        self._children: dict[tuple[str, str], str] = {}  # generated, by namespace and stable ID
        self.volumes: dict[str, str] = {}  # generated, by alias

    def adopt(self, jobs: bytes, namespace: str, child: str) -> bool:
        """Give the name `child` to the one in this list of jobs that has none, if there is one."""
        if not (found := _GENERATED.search(jobs)):
            return False
        parent, slash, suffix = child.rpartition("/")
        self._suffixes[found[0]] = f"{slash}{suffix}".encode()
        self._children[namespace, child] = parent + found[0].decode()
        return True

    def received(self, data: bytes) -> bytes:
        if not self._suffixes:
            return data
        return _GENERATED.sub(lambda it: self._suffixes.get(it[0], it[0]), data)

    def sent(self, url: str, body: Json | None) -> tuple[str, Json | None]:
        for (namespace, child), generated in self._children.items():
            path = f"/v1/job/{segment(child)}"
            if re.match(rf"{re.escape(path)}(/\w+)?\?namespace={namespace}(&|$)", url):
                url = f"/v1/job/{segment(generated)}{url.removeprefix(path)}"
                return url, body and {**body, "JobID": generated}
        return url, body

    def in_node(self, arguments: Json) -> Json:
        """Of an RPC, which may register a node."""
        for volume in arguments.get("Node", {}).get("HostVolumes", {}).values():
            volume["ID"] = self.volumes.get(volume["ID"], volume["ID"])
        return arguments
