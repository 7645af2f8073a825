"""Windows, and keys and partitions that are expressions, such as `date_trunc('month', day)`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from etlx_plan.operations import NEW_ROWS, Key, Window
from etlx_stores.link import Column, Refused

if TYPE_CHECKING:
    from etlx_stores.writing.merge import Merge

_OLD_ROWS = "temp.etlx_old"


def delete_matching(
    merge: "Merge", condition: str, read: Sequence[Column], spared: Sequence[Column]
) -> None:
    """An expression is DuckDB's SQL, so DuckDB finds the rows, and the store deletes them.

    They are named by their values in the columns that the expression reads.
    """
    address = list(dict.fromkeys([*read, *spared]))
    if spared:
        condition += f" AND NOT {among_new_rows(merge, [Key(each.quoted) for each in spared])}"
    aliases = ", ".join(f"etlx_stored_{n} AS {each.quoted}" for n, each in enumerate(address))
    listed = ", ".join(
        [f"{each.quoted} AS etlx_stored_{n}" for n, each in enumerate(address)]
        + [f"{merge.as_computed(each)} AS {each.quoted}" for each in address]
    )
    merge.build.fetch(
        f"CREATE OR REPLACE TEMP TABLE {_OLD_ROWS} AS SELECT {aliases}"
        f" FROM (SELECT {listed} FROM {merge.table.sql}) WHERE {condition}",
        as_is=False,
    )
    merge.create_stage(address)
    expected = merge.store.values.insert(merge.build, _OLD_ROWS, merge.stage)
    [(found,)] = merge.ask(f"SELECT count(*) FROM {merge.target} WHERE {merge.is_staged(address)}")
    if int(found) != expected:
        raise Refused(
            f"{merge.store.label} does not compare {merge.listed(read)} as DuckDB does, so it "
            "cannot delete by an expression: select the expression as a column, and name that"
        )
    merge.delete(merge.is_staged(address))
    merge.drop_stage()


def in_window(merge: "Merge", window: Window) -> tuple[str, list[Column]]:
    """DuckDB's condition that a row is in the window, and the columns that it reads."""
    condition = "\n".join(map(merge.build.fill, window.condition))
    names = {name.lower() for name in window.columns}
    return f"({condition}\n)", [each for each in merge.columns if each.name.lower() in names]


def among_new_rows(merge: "Merge", keys: Sequence[Key]) -> str:
    """DuckDB's condition that a row has the keys of a new row."""
    typed = ", ".join(
        f"CAST({new.quoted} AS {stored.type}) AS {new.quoted}"
        if merge.as_computed(stored) == stored.quoted
        else new.quoted
        for stored, new in merge.change.kept
    )
    selected = ", ".join(f"{key.sql} AS etlx_key_{n}" for n, key in enumerate(keys))
    same = " AND ".join(
        f"({key.sql}) IS NOT DISTINCT FROM etlx_key_{n}" for n, key in enumerate(keys)
    )
    new_keys = f"SELECT DISTINCT {selected} FROM (SELECT {typed} FROM {NEW_ROWS})"
    return f"EXISTS (FROM ({new_keys}) WHERE {same})"
