"""Talking to a server that allocheck started: HTTP as an operator, msgpack RPC as its nodes."""

import io
import re
import socket
import struct
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import quote, urlencode

import msgpack
import msgspec

from allocheck.errors import TargetError
from allocheck.nomad.server import LOOPBACK

Json = dict[str, Any]
_TIMEOUT_S = 60
_SECONDS_FROM_YEAR_1_TO_1970 = 62135596800
_TEXT_OR_NO_NUMBER = re.compile(rb'("(?:[^"\\]|\\.)*+")|(?:NaN|[+-]?Inf)(?:\.0)?')


class Unreachable(TargetError):
    """The connection broke, as it does when the server dies."""


class Refused(TargetError):
    """The server answered with an error."""


def decode_json(data: Any, kind: Any = Any) -> Any:
    """A server writes a score that is no number as Go prints it, which is not JSON. That reads
    as 0. Raises ValueError."""
    try:
        return msgspec.json.decode(data or b"null", type=kind)
    except msgspec.DecodeError:
        mended = _TEXT_OR_NO_NUMBER.sub(lambda it: it[1] or b"0", data)
    return msgspec.json.decode(mended, type=kind)


def decode_answer(data: Any, kind: Any = Any) -> Any:
    try:
        return decode_json(data, kind)
    except ValueError as error:
        raise TargetError(f"Nomad's answer is not JSON: {error}") from None


def segment(name: str) -> str:
    """As part of a URL. Dots are escaped too, so that no name reads as a step in the path."""
    return quote(name, safe="").replace(".", "%2E")


class Aliases(Protocol):
    """Swaps names in what a client sends and receives."""

    def sent(self, url: str, body: Json | None) -> tuple[str, Json | None]: ...

    def received(self, data: bytes) -> bytes: ...


class Http:
    """Just enough HTTP/1.1 for one known server. A step makes a dozen calls, and with http.client
    they cost more than judging the step does. It knows no proxies, so nothing leaves loopback."""

    def __init__(self, port: int, timeout_s: float = _TIMEOUT_S) -> None:
        self.port, self._timeout_s = port, timeout_s
        self._stream: io.BufferedRWPair | None = None
        self.index = 0  # the Raft index of the last answer
        self.aliases: Aliases | None = None

    def fetch(self, method: str, path: str, body: Json | None = None, **query: object) -> bytes:
        url = _url(path, *query.items())
        if self.aliases:
            url, body = self.aliases.sent(url, body)
        data = msgspec.json.encode(body) if body else b""
        head = f"{method} {url} HTTP/1.1\r\nHost: {LOOPBACK}\r\nContent-Length: {len(data)}"
        try:
            if self._stream is None:
                with connect(self.port, self._timeout_s) as connection:
                    self._stream = connection.makefile("rwb")
            self._stream.write(head.encode() + b"\r\n\r\n" + data)
            self._stream.flush()
            status, headers, data = _response(self._stream)
        except (OSError, ValueError) as error:
            self.close()
            raise Unreachable(f"Nomad did not answer {method} {url}: {error}") from None
        if status != 200:
            raise Refused(f"Nomad refused {method} {url}: {data.decode(errors='replace').strip()}")
        self.index = int(headers.get(b"X-Nomad-Index", 0))
        return self.aliases.received(data) if self.aliases else data

    def call(self, method: str, path: str, body: Json | None = None, **query: object) -> Any:
        return decode_answer(self.fetch(method, path, body, **query))

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, None, **query)

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            with suppress(OSError):
                stream.close()


@lru_cache(maxsize=256)  # each step asks for the same few
def _url(path: str, *query: tuple[str, object]) -> str:
    return f"/v1/{path}{'&' if '?' in path else '?'}{urlencode(query)}" if query else f"/v1/{path}"


def connect(port: int, timeout_s: float = _TIMEOUT_S) -> socket.socket:
    connection = socket.create_connection((LOOPBACK, port), timeout_s)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _response(stream: io.BufferedRWPair) -> tuple[int, dict[bytes, bytes], bytes]:
    """Raises ValueError on anything cut short."""
    status, headers = int(stream.readline()[9:12]), {}
    while line := stream.readline().rstrip():
        name, _, headers[name] = line.partition(b": ")
    if b"Content-Length" in headers:
        data = stream.read(size := int(headers[b"Content-Length"]))
        if len(data) < size:
            raise ValueError("the answer was cut short")
        return status, headers, data
    chunks = []
    while size := int(stream.readline(), 16):
        chunks.append(stream.read(size + 2)[:-2])
    stream.readline()
    return status, headers, b"".join(chunks)


def rpc_request(method: str, token: str, arguments: Json, sequence: int) -> bytes:
    header: bytes = msgpack.packb({"ServiceMethod": method, "Seq": sequence})
    body: bytes = msgpack.packb({"Region": "global", "AuthToken": token, **arguments})
    return header + body


class Rpc:
    def __init__(self, port: int) -> None:
        self.port = port
        self._socket: socket.socket | None = None
        self._replies = msgpack.Unpacker(raw=True, strict_map_key=False)  # strings hold binary
        self._sequence = 0

    def call(self, method: str, token: str, arguments: Json) -> None:
        self.send(method, token, arguments)
        self.answer(method)

    def send(self, method: str, token: str, arguments: Json) -> None:
        self._sequence += 1
        request = rpc_request(method, token, arguments, self._sequence)
        try:
            if self._socket is None:
                self._socket = connect(self.port)
                request = b"\x01" + request  # selects Nomad's own RPC, of those on this port
            self._socket.sendall(request)
        except OSError as error:
            raise Unreachable(f"Nomad did not answer {method}: {error}") from None

    def answer(self, method: str) -> int:
        """Waits for the answer to what was sent, and gives the index of its commit."""
        try:
            header, body = self._receive(), self._receive()
        except OSError as error:
            raise Unreachable(f"Nomad did not answer {method}: {error}") from None
        if header.get(b"Error"):
            raise Refused(f"Nomad refused {method}: {header[b'Error'].decode(errors='replace')}")
        return int(body.get(b"Index", 0))

    def _receive(self) -> Any:
        while True:
            try:
                return self._replies.unpack()
            except msgpack.OutOfData:
                if not (self._socket and (data := self._socket.recv(65536))):
                    raise ConnectionResetError("it closed the connection") from None
                self._replies.feed(data)

    def close(self) -> None:
        """The next call connects again."""
        connection, self._socket = self._socket, None
        if connection is not None:
            connection.close()


def go_time(unix_s: float) -> bytes:
    """Go's binary form of a time in UTC."""
    seconds, fraction = divmod(unix_s, 1)
    since_year_1 = int(seconds) + _SECONDS_FROM_YEAR_1_TO_1970
    return struct.pack(">BqIh", 1, since_year_1, int(fraction * 1e9), -1)
