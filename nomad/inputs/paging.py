"""Reading a server's lists whole, in the ways in which every release pages correctly.

A server finds the next page by comparing a token with each record's, as text. That goes wrong where
the records are not in the order of their tokens, and then pages repeat or leave records out:

- Jobs and volumes of all namespaces, on every release. `prod` comes before `prod-eu`, but the
  token `prod.web` comes after `prod-eu.web`. So they are listed one namespace at a time.
- Allocations, evaluations and deployments, up to 1.10.1. They are in the order of a number, and
  as text 99 comes after 100. With a prefix of their ID they are in the order of that, so a list of
  more than a page is read by prefix.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

from allocheck.errors import TargetError
from allocheck.nomad.inputs.api import Api
from allocheck.nomad.records.parsing import parse

PAGE = 1000
_PREFIXES = [f"{it:02x}" for it in range(256)]  # a server takes only whole bytes of an ID
_T = TypeVar("_T")


@dataclass(frozen=True)
class Lists:
    """`needs` names the capability that a list takes."""

    api: Api
    pool: Executor

    def of_cluster(self, kind: type[_T], path: str, needs: str, **query: object) -> list[_T]:
        """For a list that is in the order of its IDs."""
        found: list[_T] = []
        seen, token = set[str](), ""
        while token not in seen:
            seen.add(token)
            rows, token = self.api.page(path, needs, per_page=PAGE, next_token=token, **query)
            found += self._parsed(kind, path, rows)
        if token:
            raise TargetError(f"{self.api.address}: the pages of /v1/{path} run in a circle")
        return found

    def by_namespace(
        self, kind: type[_T], path: str, needs: str, namespaces: Iterable[str], **query: object
    ) -> list[_T]:
        return self._in_parts(kind, path, needs, ({"namespace": it, **query} for it in namespaces))

    def by_prefix(self, kind: type[_T], path: str, needs: str, **query: object) -> list[_T]:
        query["namespace"] = "*"
        rows, token = self.api.page(path, needs, per_page=PAGE, **query)
        if not token:
            return self._parsed(kind, path, rows)
        return self._in_parts(kind, path, needs, ({"prefix": it, **query} for it in _PREFIXES))

    def _in_parts(
        self, kind: type[_T], path: str, needs: str, queries: Iterable[dict[str, object]]
    ) -> list[_T]:
        parts = self.pool.map(lambda it: self.of_cluster(kind, path, needs, **it), queries)
        return list(chain.from_iterable(parts))

    def _parsed(self, kind: type[_T], path: str, rows: list[Any]) -> list[_T]:
        return [parse(kind, it, self.api.address, f"{path}[{n}]") for n, it in enumerate(rows)]
