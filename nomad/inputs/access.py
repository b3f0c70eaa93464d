"""Making sure that a token sees the whole cluster. A server leaves out, without a word, the
namespaces that it may not read, and their allocations' room would then look free."""

import secrets
from collections.abc import Iterator
from contextlib import suppress

from allocheck.nomad.inputs.api import Absent, Api, Denied, segment
from allocheck.nomad.inputs.shapes import shaped

EVERY_JOB = 'the capabilities list-jobs and read-job in namespace "*"'
_OWN = "the right to read its own token and policies"
_TOKEN = {"AccessorID": "", "Type": "", "Policies": [""], "Roles": [{"ID": ""}]}
_POLICY = {"RulesJSON": {"Namespaces": [{"Name": "", "Capabilities": [""]}]}}


def require_whole_view(api: Api) -> None:
    # Only a rule for every namespace covers one that does not exist.
    for path in ("jobs", "evaluations"):
        api.get(path, EVERY_JOB, namespace=secrets.token_hex(8))
    for each in shaped([{"Name": ""}], api.get("namespaces", EVERY_JOB), api.address):
        for path, capability in (("jobs", "list-jobs"), ("evaluations", "read-job")):
            needs = f'the capability {capability} in namespace "{each["Name"]}"'
            api.get(path, needs, namespace=each["Name"], per_page=1)
    # A namespace that is denied outright is not even listed.
    for name in _policies(api):
        with suppress(Absent):
            policy = shaped(_POLICY, api.get(f"acl/policy/{segment(name)}", _OWN), api.address)
            for rule in policy["RulesJSON"]["Namespaces"]:
                if "deny" in rule["Capabilities"] or not rule["Capabilities"]:
                    raise Denied(
                        f'{api.address}: the policy "{name}" hides namespace "{rule["Name"]}": '
                        f"the token needs {EVERY_JOB}"
                    )


def _policies(api: Api) -> Iterator[str]:
    if not api.has_token:
        yield "anonymous"
        return
    with suppress(Absent):  # ACLs are off
        token = shaped(_TOKEN, api.get("acl/token/self", _OWN), api.address)
        if token["Type"] != "management":
            yield from token["Policies"]
            for role in token["Roles"]:
                found = api.get(f"acl/role/{segment(role['ID'])}", _OWN)
                policies = shaped({"Policies": [{"Name": ""}]}, found, api.address)["Policies"]
                yield from (policy["Name"] for policy in policies)
