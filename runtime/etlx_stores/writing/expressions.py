"""Keys and partitions that are expressions, such as `date_trunc('month', day)`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from etlx_plan.operations import NEW_ROWS, Key
from etlx_stores.link import Column, Refused

if TYPE_CHECKING:
    from etlx_stores.writing.merge import Merge

_OLD_ROWS = "temp.etlx_old"


def delete_matching(merge: "Merge", scope: Sequence[Key], spared: Sequence[Column]) -> None:
    """An expression is DuckDB's SQL, so DuckDB finds the rows, and the store deletes them.

    They are named by their values in the columns that the expression reads.
    """
    read = merge.named([name for key in scope for name in key.columns])
    address = list(dict.fromkeys([*read, *spared]))
    condition = among_new_rows(merge, scope)
    if spared:
        condition += f" AND NOT {among_new_rows(merge, [Key(each.quoted) for each in spared])}"
    aliases = ", ".join(f"etlx_stored_{n} AS {each.quoted}" for n, each in enumerate(address))
    listed = ", ".join(
        [f"{each.quoted} AS etlx_stored_{n}" for n, each in enumerate(address)]
        + [f"{merge.as_computed(each)} AS {each.quoted}" for each in address]
    )
    merge.build.fetch(
        f"CREATE OR REPLACE TEMP TABLE {_OLD_ROWS} AS SELECT {aliases}"
        f" FROM (SELECT {listed} FROM {merge.table.sql}) WHERE {condition}"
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
