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


def clear_window(merge: "Merge", window: Window, spared: Sequence[Column]) -> None:
    condition = "({}\n)".format("\n".join(map(merge.build.fill, window.condition)))
    names = {name.lower() for name in window.columns}
    read = [(stored, new) for stored, new in merge.change.kept if stored.name.lower() in names]
    if retyped := [stored for stored, new in read if stored.type != new.type]:
        outside = f"SELECT 1 FROM {_as_stored(merge)} WHERE {condition} IS NOT TRUE LIMIT 1"
        if merge.build.fetch(outside, as_is=False):
            raise Refused(
                f"in the stored type of {merge.listed(retyped)}, a new row is outside the window, "
                "so the next run would add it again: cast the query's column to that type"
            )
    merge.delete_where(condition, [stored for stored, _ in read], spared)


def _as_stored(merge: "Merge") -> str:
    """The new rows, as an expression will see them once they are stored."""
    typed = ", ".join(
        f"CAST({new.quoted} AS {stored.type}) AS {new.quoted}"
        if merge.as_computed(stored) == stored.quoted
        else new.quoted
        for stored, new in merge.change.kept
    )
    return f"(SELECT {typed} FROM {NEW_ROWS})"


def among_new_rows(merge: "Merge", keys: Sequence[Key]) -> str:
    """DuckDB's condition that a row has the keys of a new row."""
    selected = ", ".join(f"{key.sql} AS etlx_key_{n}" for n, key in enumerate(keys))
    same = " AND ".join(
        f"({key.sql}) IS NOT DISTINCT FROM etlx_key_{n}" for n, key in enumerate(keys)
    )
    new_keys = f"SELECT DISTINCT {selected} FROM {_as_stored(merge)}"
    return f"EXISTS (FROM ({new_keys}) WHERE {same})"
