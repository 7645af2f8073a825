"""Find the datasets that may be one dataset under different names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from etlx_plan.datasets import FILE_STORE
from etlxc.ir.effects import Read, Write
from etlxc.ir.footprints import Analysis
from etlxc.sql.file_patterns import Path, PathIndex, parse_path
from etlxc.sql.names import fold_case
from etlxc.sql.patterns import Pattern, Shortlist, intersect, literal_start, pattern_of
from etlxc.sql.relations import Relation
from etlxc.sql.store_identity import database_of

Access = Read | Write


class Aliases:
    """An index of some datasets. Each is given by one read or write of it."""

    def __init__(self, accesses: Iterable[Access], analysis: Analysis) -> None:
        self._store_aliases = analysis.store_aliases
        self._stores = analysis.stores
        self._files: list[Access] = []
        self._tables: list[Access] = []
        for access in accesses:
            (self._files if access.relation.store == FILE_STORE else self._tables).append(access)
        self._paths = PathIndex([path_of(access) for access in self._files])
        self._are_plain = all(map(self._is_plain, (access.relation for access in self._tables)))
        self._found: dict[tuple[str, str], list[Access]] = {}

    def of(self, access: Access) -> list[Access]:
        """The indexed datasets, other than this one, that it may be or overlap."""
        relation = access.relation
        is_file = relation.store == FILE_STORE
        if self._are_plain and self._is_plain(relation):
            return []
        key = key_of_access(access)
        if key not in self._found:
            found = self._files_like(access) if is_file else self._tables_like(relation)
            self._found[key] = [other for other in found if other.relation.id != relation.id]
        return self._found[key]

    def pairs(self) -> dict[str, tuple[str, ...]]:
        """For each dataset that has been asked about or found, the ids of its aliases."""
        both: dict[str, set[str]] = defaultdict(set)
        for (dataset, _), others in self._found.items():
            for other in others:
                both[dataset].add(other.relation.id)
                both[other.relation.id].add(dataset)
        return {dataset: tuple(sorted(others)) for dataset, others in both.items()}

    def may_be_same_schema(self, one: Relation, other: Relation) -> bool:
        if other.store != one.store and other.store not in self._store_aliases.get(one.store, ()):
            return False
        return any(intersect(a, b) for a in self._schemas(one) for b in self._schemas(other))

    def _files_like(self, access: Access) -> Iterator[Access]:
        positions = self._paths.overlapping(path_of(access)) if self._files else ()
        return map(self._files.__getitem__, positions)

    def _tables_like(self, table: Relation) -> Iterator[Access]:
        for position in sorted(self._names.candidates(_keys(table))):
            other = self._tables[position].relation
            if self.may_be_same_schema(table, other) and intersect(_name(table), _name(other)):
                yield self._tables[position]

    @cached_property
    def _names(self) -> Shortlist:
        return Shortlist([_keys(access.relation) for access in self._tables])

    def _is_plain(self, relation: Relation) -> bool:
        """Whether it is a table with no hole, whose store and schema have one spelling."""
        _, name, schema, store, (_, full_schema, full_name), _ = relation
        is_fixed = full_name == name and full_schema == schema and store != FILE_STORE
        return is_fixed and store not in self._store_aliases and not store.startswith("mysql:")

    def _schemas(self, relation: Relation) -> list[Pattern]:
        schema = fold_case(relation.full_name.schema)
        if schema == "main" and _in_mysql(relation) and relation.store in self._stores:
            return [database_of(self._stores[relation.store])]
        # A store that is attached with no type may be PostgreSQL, where `main` means `public`.
        is_default = schema == "public" and relation.store.startswith("postgres:")
        return [pattern_of(schema), *([tuple("main")] if is_default else [])]


def key_of_access(access: Access) -> tuple[str, str]:
    return access.relation.id, access.spelling if access.relation.store == FILE_STORE else ""


def path_of(access: Access) -> Path:
    return parse_path(access.spelling, written=isinstance(access, Write))


def _in_mysql(relation: Relation) -> bool:
    return relation.store.startswith("mysql:")


def _name(relation: Relation) -> Pattern:
    return pattern_of(fold_case(relation.full_name.name))


def _keys(relation: Relation) -> list[str]:
    """A name with no hole ends in a NUL, so that `t1` is not taken for the start of `t10`."""
    name = _name(relation)
    return [literal_start((*name, "\0")), literal_start((*name[::-1], "\0"))]
