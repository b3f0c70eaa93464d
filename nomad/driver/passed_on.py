"""Answering, as a node, one request that the server passes on to it.

A server reaches a node only back over the node's own connection, which must be multiplexed with
yamux. That protocol has frames of a 12-byte header and data; each belongs to a numbered stream.
"""

import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from socket import SHUT_RDWR
from typing import Any, BinaryIO, TypeVar, cast

import msgpack

from allocheck.nomad.calls import RpcCall
from allocheck.nomad.wire import Unreachable, connect, rpc_request

_T = TypeVar("_T")
_HEADER = struct.Struct(">BBHII")  # version, type, flags, stream, length
_DATA, _SYN, _ACK = 0, 1, 2
_MULTIPLEXED, _NOMAD_RPC = b"\x06", b"\x01"


def answering(port: int, greeting: RpcCall, request: Callable[[], _T]) -> _T:
    """Make `request` while a connection of the node stands ready to say yes."""
    try:
        with ThreadPoolExecutor(1) as thread, connect(port) as connection:
            stream = cast(BinaryIO, connection.makefile("rb"))
            call = rpc_request(greeting.method, greeting.token, greeting.arguments, 1)
            connection.sendall(_MULTIPLEXED + _frame(_SYN, 1, _NOMAD_RPC + call))
            messages = _messages(stream)
            next(messages)  # the answer, by which the server knows whose connection this is

            def answer() -> None:
                with suppress(OSError):  # the request was refused, and not passed on
                    number, header = next(messages)
                    reply = {"ServiceMethod": header[b"ServiceMethod"], "Seq": header[b"Seq"]}
                    data = msgpack.packb(reply, use_bin_type=False) + msgpack.packb({})
                    connection.sendall(_frame(_ACK, number, data))

            thread.submit(answer)
            try:
                return request()
            finally:
                connection.shutdown(SHUT_RDWR)
    except OSError as error:
        raise Unreachable(f"Nomad did not answer {greeting.method}: {error}") from None


def _frame(flags: int, stream: int, data: bytes) -> bytes:
    return _HEADER.pack(0, _DATA, flags, stream, len(data)) + data


def _messages(source: BinaryIO) -> Iterator[tuple[int, Any]]:
    """The number of each stream, and the header of the first message on it."""
    streams: dict[int, msgpack.Unpacker | None] = {}
    while len(head := source.read(_HEADER.size)) == _HEADER.size:
        _, kind, _, number, length = _HEADER.unpack(head)
        data = source.read(length) if kind == _DATA else b""
        if unpacker := streams.setdefault(number, msgpack.Unpacker(raw=True)):
            unpacker.feed(data)
            # The server begins a stream with the byte that selects its RPC.
            if header := next((it for it in unpacker if isinstance(it, dict)), None):
                streams[number] = None
                yield number, header
    raise ConnectionResetError("it closed the connection")
