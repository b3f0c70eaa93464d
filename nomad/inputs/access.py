"""Making sure that a token sees the whole cluster. A server leaves out, without a word, the
namespaces that it may not read, and their allocations' room would then look free."""

import secrets
from collections.abc import Iterator
from contextlib import suppress

from msgspec import field

from allocheck.nomad.inputs.api import Absent, Api, Denied
from allocheck.nomad.records.base import Record
from allocheck.nomad.wire import segment

EVERY_JOB = 'the capabilities list-jobs and read-job in namespace "*"'
_OWN = "the right to read its own token and policies"


class _Namespace(Record):
    """A namespace, or a policy's rule about one."""

    name: str
    capabilities: list[str]


class _Policy(Record):
    name: str
    rules: list[_Namespace] = field(name="RulesJSON.Namespaces")


class _Role(Record):
    id: str
    policies: list[_Policy]


class _Token(Record):
    type: str
    policies: list[str]
    roles: list[_Role]


def namespaces_of(api: Api) -> list[str]:
    listed = (it.name for it in api.get(list[_Namespace], "namespaces", EVERY_JOB))
    return sorted({"default", *listed})


def require_whole_view(api: Api) -> None:
    # Only a rule for every namespace covers one that does not exist.
    for path in ("jobs", "evaluations"):
        api.get(object, path, EVERY_JOB, namespace=secrets.token_hex(8))
    for name in namespaces_of(api):
        for path, capability in (("jobs", "list-jobs"), ("evaluations", "read-job")):
            needs = f'the capability {capability} in namespace "{name}"'
            api.get(object, path, needs, namespace=name, per_page=1)
    # A namespace that is denied outright is not even listed.
    for name in _policies(api):
        with suppress(Absent):
            for rule in api.get(_Policy, f"acl/policy/{segment(name)}", _OWN).rules:
                if "deny" in rule.capabilities or not rule.capabilities:
                    raise Denied(
                        f'{api.address}: the policy "{name}" hides namespace "{rule.name}": '
                        f"the token needs {EVERY_JOB}"
                    )


def _policies(api: Api) -> Iterator[str]:
    if not api.has_token:
        yield "anonymous"
        return
    with suppress(Absent):  # ACLs are off
        token = api.get(_Token, "acl/token/self", _OWN)
        if token.type != "management":
            yield from token.policies
            for role in token.roles:
                found = api.get(_Role, f"acl/role/{segment(role.id)}", _OWN)
                yield from (policy.name for policy in found.policies)
