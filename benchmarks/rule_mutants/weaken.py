"""Every way to make one condition of a rule object to less.

A condition *accuses* if its being true leads to a breach, and *excuses* if that leads away from
one. This follows conditions from each `yield` back through local names and helper functions. One
that accuses is made false, one that excuses is made true, and a bound is moved by one.
"""

import ast
import copy
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import allocheck.checks.rules

RULES = Path(allocheck.checks.rules.__file__).parent
_LEFT_OUT = ("__init__", "base")
_Function = ast.FunctionDef


class Mutant(NamedTuple):
    path: Path
    function: _Function
    node: ast.expr
    replacement: ast.expr

    @property
    def name(self) -> str:
        old, new = (" ".join(ast.unparse(it).split()) for it in (self.node, self.replacement))
        return f"{self.path.stem}.{self.function.name}: {old} => {new}"

    def mutated(self) -> _Function:
        """The function, with its line numbers kept."""
        return copy.deepcopy(self.function, {id(self.node): self.replacement})


def mutants() -> list[Mutant]:
    paths = [it for it in sorted(RULES.glob("*.py")) if it.stem not in _LEFT_OUT]
    functions = [
        (path, node)
        for path in paths
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, _Function)
    ]
    walk = _Walk(functions)
    for path, function in functions:
        returned = ast.unparse(function.returns) if function.returns else ""
        if "Verdict" in returned or "Breach" in returned:
            walk.statements(path, function, function.body, accuses=True)
        elif "Exemption" in returned:  # its value is an excuse, or what is still to be judged
            walk.statements(path, function, function.body, accuses="Exemption]" in returned)
    return sorted({it.name: it for it in walk.found}.values(), key=lambda it: it.name)


def _is_exemption(node: ast.expr | None) -> bool:
    while isinstance(node, ast.BinOp | ast.List):
        node = node.left if isinstance(node, ast.BinOp) else node.elts[0] if node.elts else None
    return isinstance(node, ast.Name) and (node.id.isupper() or node.id in ("excuse", "doubt"))


class _Walk:
    def __init__(self, functions: list[tuple[Path, _Function]]) -> None:
        self.found: list[Mutant] = []
        self._functions, self._seen = functions, set[tuple[int, bool]]()

    def statements(
        self, path: Path, function: _Function, body: list[ast.stmt], accuses: bool
    ) -> None:
        """`accuses` says whether more results from the function mean more breaches."""
        for it in body:
            if isinstance(it, ast.If):
                if (leads := self._leads_to(it.body, accuses)) is not None:
                    self.condition(path, function, it.test, leads)
                self.statements(path, function, it.body + it.orelse, accuses)
            elif isinstance(it, ast.For):
                if self._leads_to(it.body, accuses) or any(isinstance(n, ast.If) for n in it.body):
                    self.condition(path, function, it.iter, accuses, is_tested=False)
                self.statements(path, function, it.body, accuses)
            elif (value := _result(it)) is not None and not _is_exemption(value):
                is_tested = ast.unparse(function.returns or it) == "bool"
                self.condition(path, function, value, accuses, is_tested=is_tested)

    def _leads_to(self, body: list[ast.stmt], accuses: bool) -> bool | None:
        """Whether taking this branch accuses. None if it does neither."""
        results = [value for it in body for n in ast.walk(it) if (value := _result(n)) is not None]
        empty = [
            it
            for it in results
            if isinstance(it, ast.Constant | ast.List)
            and ast.unparse(it) in ("None", "False", "[]")
        ]
        if any(not _is_exemption(it) and it not in empty for it in results):
            return accuses
        if any(map(_is_exemption, results)):
            return False
        return not accuses if isinstance(body[-1], ast.Continue | ast.Return) else None

    def condition(
        self,
        path: Path,
        function: _Function,
        node: ast.expr,
        accuses: bool,
        *,
        is_tested: bool = True,
    ) -> None:
        """`is_tested` is false where replacing it would say the same as replacing its parent."""
        if (id(node), accuses) in self._seen or isinstance(node, ast.Constant):
            return
        self._seen.add((id(node), accuses))

        def down(child: ast.expr, same: bool = True, *, is_tested: bool = False) -> None:
            self.condition(path, function, child, accuses == same, is_tested=is_tested)

        if is_tested and not any(isinstance(it, ast.NamedExpr) for it in ast.walk(node)):
            self.found.append(Mutant(path, function, node, ast.Constant(not accuses)))
        match node:
            case ast.BoolOp(op, values):
                is_plain = all(not _is_verdict(it) for it in values)
                for value in values if is_plain else values[-1:]:
                    down(value, is_tested=is_plain and isinstance(op, ast.Or) == accuses)
            case ast.UnaryOp(ast.Not(), operand):
                down(operand, same=False)
            case ast.NamedExpr(_, value) | ast.Starred(value):
                down(value)
            case ast.IfExp(test, body, orelse):
                sides = [
                    _is_exemption(it) or ast.unparse(it) in ("None", "()", "[]")
                    for it in (body, orelse)
                ]
                if sides[0] != sides[1]:
                    exempts = _is_exemption(body) or _is_exemption(orelse)
                    self.condition(path, function, test, sides[1] == (accuses or exempts))
                down(body)
                down(orelse)
            case ast.Compare(left, [op], [right]) if isinstance(
                op, ast.Lt | ast.LtE | ast.Gt | ast.GtE
            ):
                is_above = isinstance(op, ast.Gt | ast.GtE)
                shift = ast.BinOp(
                    right, ast.Add() if is_above == accuses else ast.Sub(), ast.Constant(1)
                )
                self.found.append(Mutant(path, function, node, ast.Compare(left, [op], [shift])))
                down(left, same=is_above)
            case ast.Call(ast.Name("any" | "all" as name), [ast.GeneratorExp(item, loops)]):
                down(item)
                for test in (it for loop in loops for it in loop.ifs):
                    down(test, same=name == "any", is_tested=accuses != (name == "any"))
            case ast.Call(ast.Name("len" | "sorted" | "list" | "any"), [inner]):
                down(inner)
            case ast.ListComp(_, loops) | ast.SetComp(_, loops) | ast.GeneratorExp(_, loops):
                for loop in loops:
                    down(loop.iter)
                    for test in loop.ifs:
                        down(test, is_tested=not accuses)
            case ast.Call(ast.Name(name)):
                self._helper(path, name, accuses)
            case ast.Name(name):
                for value in _values_of(function, name):
                    down(value)

    def _helper(self, caller: Path, name: str, accuses: bool) -> None:
        for path, function in self._functions:
            returned = ast.unparse(function.returns) if function.returns else ""
            is_walked = any(it in returned for it in ("Verdict", "Breach", "Exemption"))
            is_visible = path == caller or not name.startswith("_")
            if (
                function.name == name
                and is_visible
                and not is_walked
                and returned != "str"
                and (id(function), accuses) not in self._seen
            ):
                self._seen.add((id(function), accuses))
                self.statements(path, function, function.body, accuses)


def _is_verdict(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "Breach"


def _result(node: ast.AST) -> ast.expr | None:
    node = node.value if isinstance(node, ast.Expr) else node
    return node.value if isinstance(node, ast.Yield | ast.YieldFrom | ast.Return) else None


def _values_of(function: _Function, name: str) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            yield node.value
