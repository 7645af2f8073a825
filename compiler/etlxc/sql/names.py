"""A dataset's name, and the one rule that matches a typed name against it.

The rule serves `source`, `reads_previous`, `ref()`, a unit test's `given`, `--column` and the diff.
"""

import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from etlx_plan.datasets import Dataset
from etlxc.sql import holes

Item = TypeVar("Item")
# The ways to type a name, each with a rank. Of several matches, the lowest rank wins.
Keys = Mapping[str, int]

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold_case(text: str) -> str:
    """DuckDB ignores the case of ASCII letters only: `Ärzte` and `ärzte` are two names."""
    return text.lower() if text.isascii() else text.translate(_ASCII_LOWER)


def fold(marked: str) -> str:
    """A name as it stands in a dataset's id: case folded, with holes shown as placeholders."""
    return holes.display(fold_case(marked))


def key_of(typed: str) -> str:
    return fold_case(holes.display(typed)).replace('"', "").strip().removeprefix("./")


class Name(NamedTuple):
    """A table's name, or a file's path in `name`. Holes are marked, and absent parts are empty."""

    database: str
    schema: str
    name: str


def local_schema(project: str, dataset: str, default_project: str) -> str:
    """The schema that stands for a BigQuery dataset. All projects share one store.

    >>> local_schema("shop", "sales", "shop"), local_schema("public-data", "sales", "shop")
    ('sales', 'public-data.sales')
    """
    return dataset if project in ("", default_project) else f"{project}.{dataset}"


@lru_cache(maxsize=65536)
def keys_of(name: Name, *synonyms: str) -> Keys:
    """
    >>> keys_of(Name("DB", "sales", "Orders"))
    {'db.sales.orders': 3, 'db.orders': 2, 'sales.orders': 1, 'orders': 0}
    >>> keys_of(Name("", "", "data/orders.csv"))
    {'orders.csv': 4, 'data/orders.csv': 0}
    """
    database, schema, last = name
    base_name = last.partition("?")[0].rpartition("/")[2] if "/" in last else ""
    forms = [(last,), (schema, last), (database, last), name, (base_name,)]
    ranked = [(key_of(".".join(parts)), rank) for rank, parts in enumerate(forms) if all(parts)]
    return dict(reversed(ranked)) | {key_of(text): 0 for text in synonyms if text}


def dataset_keys(dataset: Dataset) -> Keys:
    return keys_of(Name("", dataset.schema, dataset.name), dataset.id)


def matching(typed: str, items: Iterable[Item], keys: Callable[[Item], Keys]) -> list[Item]:
    """The items that a typed name means."""
    key = key_of(typed)
    found = [(rank, item) for item in items if (rank := keys(item).get(key)) is not None]
    best = min((rank for rank, _ in found), default=0)
    return [item for rank, item in found if rank == best]


def matcher(items: Iterable[Item], keys: Callable[[Item], Keys]) -> Callable[[str], list[Item]]:
    """As `matching`, for many look-ups among many items. The first look-up indexes them."""

    @cache
    def index() -> dict[str, list[Item]]:
        by_key = defaultdict(list)
        for item in items:
            for key in keys(item):
                by_key[key].append(item)
        return by_key

    return lambda typed: matching(typed, index().get(key_of(typed), ()), keys)


def labels(datasets: Sequence[Dataset]) -> dict[str, str]:
    """For each id, the shortest name that means only that dataset."""
    find = matcher(datasets, dataset_keys)
    return {
        d.id: next((n for n in (d.name, f"{d.schema}.{d.name}") if find(n) == [d]), d.id)
        for d in datasets
    }
