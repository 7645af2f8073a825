"""Each pass opens with an example of what it does. These run as doctests."""

import doctest
import pkgutil
from importlib import import_module

import pytest

from etlxc import passes
from support import etl


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(passes.__path__)])
def test_the_example_of_a_pass_holds(project, name):
    def compile_items(**load_sql):
        return project.compilation(etl(**load_sql))

    module = import_module(f"etlxc.passes.{name}")
    failed, attempted = doctest.testmod(module, extraglobs={"compile_items": compile_items})
    assert (failed, attempted > 0) == (0, True)
