"""The spec reads as a book: its examples run, and its reading order leaves no file out."""

import doctest
import importlib
import pkgutil
from pathlib import Path

import pytest

import allocheck.spec

MODULES = [
    allocheck.spec,
    *(
        importlib.import_module(it.name)
        for it in pkgutil.walk_packages(allocheck.spec.__path__, "allocheck.spec.")
    ),
]
# Tables of contents, and files that are only looked things up in.
NEED_NO_EXAMPLE = ("__init__.py", "constants.py", "records.py")


def _needs_an_example(module):
    path = Path(module.__file__)
    return path.name not in NEED_NO_EXAMPLE and path.parent.name != "validity"


@pytest.mark.parametrize("module", MODULES, ids=lambda it: it.__name__)
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert not failed
    assert attempted or not _needs_an_example(module)


@pytest.mark.parametrize("module", MODULES[1:], ids=lambda it: it.__name__)
def test_the_reading_order_names_it(module):
    folder, _, name = module.__name__.rpartition(".")
    listed = f"`{name}/`" if hasattr(module, "__path__") else f"`{name}.py`"
    assert listed in importlib.import_module(folder).__doc__ or folder.endswith("validity")
