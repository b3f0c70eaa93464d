"""An operator's own cluster, which is only ever sent GET requests."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3.util import Retry, Timeout, parse_url

from allocheck.errors import InputError, TargetError
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.wire import decode_answer

MOST_AT_ONCE = 8  # far below the 100 connections that a server allows one address
_TIMEOUT = Timeout(connect=10, read=120)
_RETRIES = Retry(
    total=3, other=0, backoff_factor=0.3, status_forcelist=(500, 502, 503, 504),
    raise_on_status=False, respect_retry_after_header=False,
)  # fmt: skip
_PATIENT_RETRIES = _RETRIES.new(total=7, status_forcelist=(429, 502, 503, 504))  # about 40 s
# What a server says, and what that means here. Its own words are never shown.
_CAUSES = {
    b"HTTPS server": "the server wants https://",
    b"No path to region": "it knows no such region; check NOMAD_REGION",
    b"No cluster leader": "the cluster has no leader",
    b"too many concurrent connections": "other programs on this address use up its connections",
}
_T = TypeVar("_T")


class Denied(InputError):
    """The token lacks a capability."""


class Absent(TargetError):
    """There is no such record, or no such feature."""


class Api:
    """`environment` has the variables of Nomad's own command line."""

    def __init__(self, address: str, environment: Mapping[str, str]) -> None:
        try:
            url = parse_url(address.strip())
        except ValueError:
            url = parse_url("")
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("the address must be like https://nomad.example:4646")
        self.address = f"{url.scheme}://{url.netloc}{(url.path or '').rstrip('/')}"  # no password
        token = environment.get("NOMAD_TOKEN", "").strip()
        if not re.fullmatch("[!-~]*", token):
            raise InputError("NOMAD_TOKEN: it holds a character that no token does")
        self.has_token, self.region = bool(token), environment.get("NOMAD_REGION", "").strip()
        self._always = {"region": self.region} if self.region else {}
        self._is_limited, self._turn = False, threading.Lock()
        login = url.auth or environment.get("NOMAD_HTTP_AUTH") or None
        headers = urllib3.make_headers(accept_encoding="gzip", basic_auth=login)
        self._pool = urllib3.PoolManager(
            headers=headers | ({"X-Nomad-Token": token} if token else {}),
            maxsize=MOST_AT_ONCE,
            retries=_RETRIES,
            timeout=_TIMEOUT,
            **(_tls(environment) if url.scheme == "https" else {}),
        )

    def fetch(self, path: str, needs: str, **query: object) -> tuple[bytes, str]:
        """The body, and the token of the next page. `needs` names the capability."""
        url = f"{self.address}/v1/{path}?{urlencode(self._always | query)}"
        try:
            answer = self._request(url)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            cause = re.sub(r"<urllib3[^>]*>: ", "", f"{getattr(error, 'reason', error)}")
            hint = " Check NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_TLS_SERVER_NAME."
            raise TargetError(
                f"{self.address}: no answer: {cause}.{hint * ('SSL' in cause)}"
            ) from None
        if answer.status == 200:
            return answer.data, answer.headers.get("X-Nomad-NextToken", "")
        # The body is never shown: a proxy's error page may repeat the request's headers.
        if answer.status in (401, 403) or b"ACL token" in answer.data[:200]:
            who = (
                "NOMAD_TOKEN is unknown, or" if self.has_token else "without NOMAD_TOKEN, a reader"
            )
            raise Denied(f"{self.address}: GET /v1/{path} was denied: {who} lacks {needs}")
        problem = f"{self.address}: GET /v1/{path} gave HTTP status {answer.status}"
        problem += "".join(f"; {it}" for said, it in _CAUSES.items() if said in answer.data[:200])
        raise (Absent if answer.status == 404 or b"ACL support" in answer.data else TargetError)(
            problem
        )

    def get(self, kind: type[_T], path: str, needs: str, **query: object) -> _T:
        """With `object` for a kind, it gives the JSON unchecked."""
        return parse(kind, self._decoded(path, self.fetch(path, needs, **query)[0]), self.address)

    def _request(self, url: str) -> urllib3.BaseHTTPResponse:
        """A server that limits connections answers 429, or just closes the new one. From then on,
        requests take turns on one connection. A redirect could take the token elsewhere."""
        if not self._is_limited:
            try:
                if (answer := self._pool.request("GET", url, redirect=False)).status != 429:
                    return answer
            except urllib3.exceptions.MaxRetryError as error:
                if not isinstance(error.reason, urllib3.exceptions.ProtocolError):
                    raise
            except urllib3.exceptions.ClosedPoolError:  # another request has met the limit
                pass
        with self._turn:
            if not self._is_limited:
                self._is_limited = True
                self._pool.connection_from_url(url).close()
                self._pool.clear()
            return self._pool.request("GET", url, redirect=False, retries=_PATIENT_RETRIES)

    def page(self, path: str, needs: str, **query: object) -> tuple[list[Any], str]:
        """Its rows, and the token of the next one."""
        data, token = self.fetch(path, needs, **query)
        if not isinstance(rows := self._decoded(path, data) or [], list):
            raise TargetError(f"{self.address}: GET /v1/{path} did not give a list")
        return rows, token

    def raw_listing(self, path: str, needs: str) -> list[msgspec.Raw]:
        data = self.fetch(path, needs, namespace="*")[0]
        found: list[msgspec.Raw] | None = self._decoded(path, data, list[msgspec.Raw] | None)
        return found or []

    def _decoded(self, path: str, data: bytes, kind: Any = Any) -> Any:
        try:
            return decode_answer(data, kind)
        except TargetError:
            raise TargetError(f"{self.address}: GET /v1/{path}: this is not Nomad's API") from None

    def close(self) -> None:
        self._pool.clear()


def _tls(environment: Mapping[str, str]) -> dict[str, Any]:
    variables = {
        "ca_certs": "NOMAD_CACERT", "ca_cert_dir": "NOMAD_CAPATH",
        "cert_file": "NOMAD_CLIENT_CERT", "key_file": "NOMAD_CLIENT_KEY",
    }  # fmt: skip
    options: dict[str, Any] = {
        key: environment[name] for key, name in variables.items() if environment.get(name)
    }
    for key, path in options.items():
        if not Path(path).exists():
            raise InputError(f"{variables[key]}: {path}: no such file")
    # Nomad reads every file of that folder, where OpenSSL would want them named by hash.
    if folder := options.pop("ca_cert_dir", None):
        files = [it for it in Path(folder).rglob("*") if it.is_file()]
        options["ssl_context"] = urllib3.util.create_urllib3_context()
        for file in files:
            with suppress(OSError):
                options["ssl_context"].load_verify_locations(file)
    if name := environment.get("NOMAD_TLS_SERVER_NAME"):
        options["server_hostname"] = name
    if environment.get("NOMAD_SKIP_VERIFY", "").lower() in ("1", "t", "true"):
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        options.pop("ssl_context", None)
        options["cert_reqs"] = "CERT_NONE"
    return options
