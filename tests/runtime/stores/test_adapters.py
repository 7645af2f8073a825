"""An adapter's parts are found by name, which no type checker sees."""

from importlib.util import find_spec

import pytest

from etlx_stores import adapters
from etlx_stores.imitation import Imitation
from etlx_stores.rows import Rows
from etlx_stores.values import Values
from etlx_stores.writing.writer import Writer


@pytest.mark.parametrize("store", adapters(), ids=lambda store: store.label)
def test_an_adapter_uses_every_part_in_its_package(store):
    package = type(store).__module__
    assert issubclass(store.writer, Writer)
    assert store.writer.__module__ == f"{package}.writer"
    for name, base in {"values": Values, "rows": Rows, "imitation": Imitation}.items():
        if find_spec(f"{package}.{name}"):
            part = getattr(store, name)
            assert isinstance(part, base)
            assert type(part).__module__ == f"{package}.{name}"
