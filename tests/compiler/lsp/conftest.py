import shutil
from pathlib import Path

import pytest

SHOP = Path(__file__).with_name("shop")


@pytest.fixture(scope="package")
def _shop(tmp_path_factory):
    from editor import Editor

    root = shutil.copytree(SHOP, tmp_path_factory.mktemp("editor") / "shop")
    with Editor(root) as editor:
        yield editor


@pytest.fixture
def shop(_shop):
    """One server for all the tests of the folder `shop`. Each leaves it as it was."""
    yield _shop
    shutil.copytree(SHOP, _shop.root, dirs_exist_ok=True)
    for name in list(_shop.texts):
        _shop.close(name)
    _shop.edit("definitions/sales.md")
