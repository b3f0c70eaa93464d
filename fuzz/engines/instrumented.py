"""The code behind a user's target: which packages Atheris instruments, and the values in them."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import packages_distributions
from pathlib import Path

from allocheck.checks.targets.loading import load_factory
from allocheck.errors import InputError

_NEVER = {*sys.stdlib_module_names, "allocheck", "atheris", "hypothesis", "pytest"}
_MOST_FILES = 100  # of a package that is read for values; a larger one would drown the others'


def packages_behind(factory: str, named: Iterable[str] = ()) -> tuple[str, ...]:
    """Those that are `named`. Or else the adapter's own code, and the packages that it imports.
    Its own code is its distribution, and all that it imports which is not installed."""
    load_factory(factory)  # which may extend the path
    if named := tuple(named):
        for name in named:
            if not _files_of(name.partition(".")[0]):
                raise InputError(f"--instrument {name}: there is no such package in Python source")
        return named
    owners, first = packages_distributions(), factory.partition(":")[0].partition(".")[0]
    own = [first, *(it for it in owners if set(owners[it]) & set(owners.get(first, ())))]
    found = set(own)
    for package in own:  # which grows
        for name in {it for tree in _trees(package) for it in _imports(tree)} - found - _NEVER:
            if files := _files_of(name):
                found.add(name)
                own += [name] * ("site-packages" not in files[0].parts)
    return tuple(sorted(found - _NEVER)) or (first,)


def values_in(packages: Iterable[str]) -> tuple[int | str, ...]:
    """The numbers and words that the code compares with, or keeps as constants."""
    found: set[int | str] = set()
    small = (it for it in packages if len(_files_of(it.partition(".")[0])) <= _MOST_FILES)
    for tree in (it for package in small for it in _trees(package.partition(".")[0])):
        holders = [it for it in ast.walk(tree) if isinstance(it, ast.Compare | ast.MatchValue)]
        bodies = [tree.body, *(it.body for it in ast.walk(tree) if isinstance(it, ast.ClassDef))]
        named = [it for body in bodies for it in body if isinstance(it, ast.Assign | ast.AnnAssign)]
        for node in (it for holder in (*holders, *named) for it in ast.walk(holder)):
            if isinstance(node, ast.Constant) and isinstance(node.value, int | str):
                found.add(node.value)
    return tuple(sorted((it for it in found if it and it is not True), key=repr))


def _files_of(package: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec and (folders := spec.submodule_search_locations):
        return sorted(it for folder in folders for it in Path(folder).rglob("*.py"))
    return [Path(spec.origin)] if spec and spec.origin and spec.origin.endswith(".py") else []


def _trees(package: str) -> Iterator[ast.Module]:
    for path in _files_of(package):
        try:
            yield ast.parse(path.read_bytes())
        except (SyntaxError, ValueError, OSError):  # a template, or a test's data
            continue


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (it.name.partition(".")[0] for it in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
