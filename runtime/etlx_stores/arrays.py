"""Store a NULL array as an empty one, as BigQuery does, at any depth of a column."""

from collections.abc import Iterable

from etlx_stores.link import Column, Link, describe


def emptied(link: Link, columns: Iterable[Column]) -> dict[str, str]:
    """For each column that holds arrays, by its quoted name: its value with no NULL array."""
    found = {each.quoted: _emptied(link, each.quoted, each.type, 0) for each in columns}
    return {name: value for name, value in found.items() if value}


def empty_null_arrays(link: Link, table: str) -> None:
    for name, value in emptied(link, describe(link, table)).items():
        link.fetch(f"UPDATE {table} SET {name} = {value} WHERE {name} IS DISTINCT FROM {value}")


def fields_of(link: Link, type: str) -> list[Column]:
    """Empty if the type is not a struct."""
    is_struct = type.startswith("STRUCT(")
    return describe(link, f"SELECT unnest(CAST(NULL AS {type}))") if is_struct else []


def _emptied(link: Link, value: str, type: str, depth: int) -> str:
    """Empty if the type has no array."""
    if type.endswith("[]"):
        element = f"etlx_element{depth}"
        inner = _emptied(link, element, type.removesuffix("[]"), depth + 1)
        array = f"list_transform({value}, lambda {element}: {inner})" if inner else value
        return f"coalesce({array}, [])"
    if not (type.startswith("STRUCT(") and "[]" in type):
        return ""
    fields = []
    for field in fields_of(link, type):
        old = f"({value}).{field.quoted}"
        fields.append(f"{field.quoted} := {_emptied(link, old, field.type, depth) or old}")
    return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(fields)}) END"
