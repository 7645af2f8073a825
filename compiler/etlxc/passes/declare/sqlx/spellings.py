"""Rewrite the values that only Dataform spells so, as the keys of a model take them."""

from typing import Any

# Of a column, only its description is kept.
_CATALOG_KEYS = ("columns", "displayName", "tags", "bigqueryPolicyTags")
_INCREMENTAL_KEYS = ("uniqueKey", "onSchemaChange")


def respell(config: dict[str, Any], *, is_dataform: bool) -> dict[str, Any]:
    config = dict(config)
    if "columns" in config:
        config["columns"] = _columns(config["columns"])
    if isinstance(config.get("assertions"), dict):
        config["assertions"] = _assertions(config["assertions"], is_dataform)
    if is_dataform and config.get("type") not in ("incremental", "snapshot"):
        # Dataform 2 allows these anywhere, and ignores them.
        config = {key: value for key, value in config.items() if key not in _INCREMENTAL_KEYS}
    return config


def _columns(columns: Any) -> Any:
    if isinstance(columns, list) and all(isinstance(c, dict) and "path" in c for c in columns):
        paths = ((_listed(each["path"]), each.get("description")) for each in columns)
        return {str(path[0]): text for path, text in paths if len(path) == 1}
    if not isinstance(columns, dict):
        return columns
    return {
        name: {key: inner for key, inner in value.items() if key not in _CATALOG_KEYS}
        if isinstance(value, dict)
        else value
        for name, value in columns.items()
    }


def _assertions(assertions: dict[str, Any], is_dataform: bool) -> dict[str, Any]:
    assertions = dict(assertions)
    if several := _listed(assertions.get("uniqueKeys")):
        keys = [each.get("uniqueKey", each) if isinstance(each, dict) else each for each in several]
        assertions["uniqueKeys"] = [_key(each) for each in keys] if is_dataform else keys
    if not is_dataform:
        return assertions
    if assertions.get("uniqueKey"):
        assertions["uniqueKey"] = _key(assertions["uniqueKey"])
    # Any of these may be an expression in BigQuery's SQL, such as a struct's field.
    non_null = _listed(assertions.get("nonNull"))
    if computed := [each for each in non_null if isinstance(each, str) and not each.isidentifier()]:
        assertions["nonNull"] = [each for each in non_null if each not in computed]
        conditions = (f"{each} IS NOT NULL" for each in computed)
        assertions["rowConditions"] = [*_listed(assertions.get("rowConditions")), *conditions]
    return assertions


def _key(columns: Any) -> list[Any]:
    """A name loses its backticks, and a struct's field becomes an expression."""
    listed = (name for each in _listed(columns) for name in _listed(each))
    names = (each.replace("`", "") if isinstance(each, str) else each for each in listed)
    return [f"({each})" if isinstance(each, str) and "." in each else each for each in names]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
