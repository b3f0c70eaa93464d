"""Talking to a server that allocheck started: HTTP as an operator, msgpack RPC as its nodes."""

import http.client
import socket
import struct
from typing import Any
from urllib.parse import urlencode

import msgpack
import msgspec

from allocheck.nomad.server import LOOPBACK
from allocheck.spec.errors import TargetError

Json = dict[str, Any]
_TIMEOUT_S = 60
_SECONDS_FROM_YEAR_1_TO_1970 = 62135596800


class Unreachable(TargetError):
    """The connection broke, as it does when the server dies."""


class Refused(TargetError):
    """The server answered with an error."""


class Http:
    """http.client reads no proxy settings, so nothing leaves loopback."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection(LOOPBACK, port, timeout=_TIMEOUT_S)
        self.index = 0  # the Raft index of the last answer

    def call(self, method: str, path: str, body: Json | None = None, **query: object) -> Any:
        url = f"/v1/{path}{'&' if '?' in path else '?'}{urlencode(query)}"
        try:
            self._connection.request(method, url, msgspec.json.encode(body) if body else None)
            response = self._connection.getresponse()
            data = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"Nomad did not answer {method} {url}: {error}") from None
        if response.status != 200:
            raise Refused(f"Nomad refused {method} {url}: {data.decode(errors='replace').strip()}")
        self.index = int(response.getheader("X-Nomad-Index") or 0)
        return msgspec.json.decode(data) if data else None

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, None, **query)

    def close(self) -> None:
        self._connection.close()


class Rpc:
    def __init__(self, port: int) -> None:
        self._port = port
        self._socket: socket.socket | None = None
        self._replies = msgpack.Unpacker(raw=True, strict_map_key=False)  # strings hold binary
        self._sequence = 0

    def call(self, method: str, token: str, arguments: Json) -> None:
        self._sequence += 1
        request = msgpack.packb({"ServiceMethod": method, "Seq": self._sequence})
        request += msgpack.packb({"Region": "global", "AuthToken": token, **arguments})
        try:
            if self._socket is None:
                self._socket = socket.create_connection((LOOPBACK, self._port), _TIMEOUT_S)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                request = b"\x01" + request  # selects Nomad's own RPC, of those on this port
            self._socket.sendall(request)
            header, _body = self._receive(self._socket), self._receive(self._socket)
        except OSError as error:
            raise Unreachable(f"Nomad did not answer {method}: {error}") from None
        if header.get(b"Error"):
            raise Refused(f"Nomad refused {method}: {header[b'Error'].decode(errors='replace')}")

    def _receive(self, connection: socket.socket) -> Any:
        while True:
            try:
                return self._replies.unpack()
            except msgpack.OutOfData:
                if not (data := connection.recv(65536)):
                    raise ConnectionResetError("it closed the connection") from None
                self._replies.feed(data)

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()


def go_time(unix_s: float) -> bytes:
    """Go's binary form of a time in UTC."""
    seconds, fraction = divmod(unix_s, 1)
    since_year_1 = int(seconds) + _SECONDS_FROM_YEAR_1_TO_1970
    return struct.pack(">BqIh", 1, since_year_1, int(fraction * 1e9), -1)
