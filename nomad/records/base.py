"""The notation of the schemas, and copying fields between a record and the spec.

A schema is a msgspec Struct:

    class Reschedule(Record):
        attempts: int                                    # Nomad's `Attempts`; 0 if absent
        max_delay_ns: int                                # Nomad's `MaxDelay`
        delay_function: str = "constant"                 # the default if absent or empty
        memory_mb: int = field(name="Memory.MemoryMB")   # another name, or in a nested object

An attribute with the name of a field of the spec's class is that field. `to_spec` and `to_nomad`
copy it, so a scalar field takes one line. An attribute `delay_ns` is the spec's `delay_s`.
"""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache
from typing import Annotated, Any, TypeVar, cast, get_args, get_type_hints

import msgspec

from allocheck.nomad.wire import Json
from allocheck.spec.model import join_id, split_id

_T = TypeVar("_T")
Needed = Annotated[_T, "needed"]  # it may be neither absent nor empty
Clock = Callable[[float], int]  # from Unix time to the cluster's seconds
NANOSECONDS = 10**9


def _nomad_name(attribute: str) -> str:
    words = attribute.removesuffix("_ns").split("_")
    return "".join(it.upper() if it in ("id", "ip", "mb") else it.capitalize() for it in words)


class Record(msgspec.Struct, rename=_nomad_name, gc=False):
    """The base of every schema."""


class Stored(Record, kw_only=True):
    """What the rows of a server's lists have in common."""

    id: str
    namespace: str = "default"
    job_id: str
    create_index: int
    modify_index: int

    def job(self, base: str = "default") -> str:
        return job_id_in(self.namespace, self.job_id, base)


def namespace_of(job_id: str, base: str) -> str:
    """The server's namespace for a job. A scenario has a namespace of its own, `base`, in place
    of the default one, and its others are named after that."""
    namespace = split_id(job_id)[0]
    if namespace == "default":
        return base
    return namespace if base == "default" else f"{base}-{namespace}"


@lru_cache
def job_id_in(namespace: str, name: str, base: str = "default") -> str:
    """The spec's ID for a server's job: the inverse of `namespace_of`."""
    if base != "default":
        namespace = namespace.removeprefix(base).removeprefix("-")
    return join_id(namespace or "default", name)


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def to_spec(kind: type[_T], *records: Record, **values: Any) -> _T:
    """One of the spec's classes, from `values` and the records' fields of the same names."""
    for record in records:
        for name, hint, field in _shared(type(record), cast(type, kind)):
            if name in values:
                continue
            value = getattr(record, field.name)
            if value is None and hint in (int, bool):
                value = hint()
            elif type(value) is list:
                item = hint.__args__[0]
                value = tuple([to_spec(item, it) if isinstance(it, Record) else it for it in value])
            # The names differ only for a duration.
            values[name] = value if name == field.name else value // NANOSECONDS
    return kind(**values)


def to_nomad(schema: type[Record], value: object, more: Json | None = None) -> Json:
    """JSON with the value's fields that the schema has, and `more`, which is keyed by Nomad's
    names and wins. None and empty lists are left out, as Nomad's own command leaves them."""
    flat: Json = {}
    more = more or {}
    for name, _, field in _shared(schema, cast(type, type(value))):
        own = None if field.encode_name in more else getattr(value, name)
        if isinstance(own, tuple):
            item = get_args(field.type)[0]
            own = [to_nomad(item, it) if issubclass(item, Record) else it for it in own] or None
        flat[field.encode_name] = own * NANOSECONDS if own and name != field.name else own
    return nested({path: it for path, it in (flat | more).items() if it is not None})


def nested(flat: Json) -> Json:
    """`{"A.B": 1}` as `{"A": {"B": 1}}`."""
    whole: Json = {}
    for path, value in flat.items():
        *parents, key = path.split(".")
        holder = whole
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    return whole


@cache
def _shared(schema: type[Record], kind: type) -> list[tuple[str, Any, msgspec.structs.FieldInfo]]:
    """For each field that both have: the spec's name and type for it, and the schema's field."""
    own = {re.sub("_ns$", "_s", field.name): field for field in msgspec.structs.fields(schema)}
    return [(name, hint, own[name]) for name, hint in get_type_hints(kind).items() if name in own]
